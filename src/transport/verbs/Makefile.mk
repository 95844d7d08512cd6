libtransport_a_SOURCES += \
	src/transport/verbs/cache.c \
	src/transport/verbs/cache.h \
	src/transport/verbs/deputy.c \
	src/transport/verbs/deputy.h \
	src/transport/verbs/devices.c \
	src/transport/verbs/devices.h \
	src/transport/verbs/lane.c \
	src/transport/verbs/lane.h \
	src/transport/verbs/monitor.c \
	src/transport/verbs/monitor.h \
	src/transport/verbs/packets.c \
	src/transport/verbs/packets.h \
	src/transport/verbs/pair.c \
	src/transport/verbs/pair.h \
	src/transport/verbs/rail.c \
	src/transport/verbs/rail.h \
	src/transport/verbs/rdma.c \
	src/transport/verbs/rdma.h \
	src/transport/verbs/verbs.c
