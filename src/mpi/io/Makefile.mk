libmpicore_a_SOURCES += \
	src/mpi/io/access.c \
	src/mpi/io/access.h \
	src/mpi/io/file.c \
	src/mpi/io/file.h \
	src/mpi/io/posix.c \
	src/mpi/io/posix.h \
	src/mpi/io/two_phase.c \
	src/mpi/io/two_phase.h \
	src/mpi/io/view.c \
	src/mpi/io/view.h
