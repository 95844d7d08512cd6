unit_SOURCES += \
	tests/unit/cache.c \
	tests/unit/hostlist.c \
	tests/unit/match.c \
	tests/unit/params.c \
	tests/unit/protocol.c \
	tests/unit/ring.c \
	tests/unit/rules.c \
	tests/unit/text.c \
	tests/unit/unit.c \
	tests/unit/unit.h
