libcr_a_SOURCES += \
	src/cr/files/aliases.c \
	src/cr/files/aliases.h \
	src/cr/files/generations.c \
	src/cr/files/generations.h \
	src/cr/files/held.c \
	src/cr/files/held.h \
	src/cr/files/held_save.c \
	src/cr/files/journal.c \
	src/cr/files/journal.h \
	src/cr/files/owner.c \
	src/cr/files/owner.h \
	src/cr/files/path_list.c \
	src/cr/files/path_list.h \
	src/cr/files/places.c \
	src/cr/files/places.h \
	src/cr/files/rollback.c \
	src/cr/files/rollback.h \
	src/cr/files/sealed.c \
	src/cr/files/sealed.h \
	src/cr/files/stale_clients.c \
	src/cr/files/stale_clients.h \
	src/cr/files/undo.c \
	src/cr/files/undo.h \
	src/cr/files/writeback.c \
	src/cr/files/writeback.h \
	src/cr/files/written.c \
	src/cr/files/written.h
