libtransport_a_SOURCES += \
	src/transport/cma.c \
	src/transport/cma.h \
	src/transport/fabric.c \
	src/transport/fabric.h \
	src/transport/gauge.h \
	src/transport/ring.h \
	src/transport/self.c \
	src/transport/shm.c \
	src/transport/stream.c \
	src/transport/stream.h \
	src/transport/tcp.c \
	src/transport/tcp.h \
	src/transport/transport.h
