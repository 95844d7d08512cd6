# Generated code

GENERATOR = src/bindings/generator/__init__.py src/bindings/generator/__main__.py src/bindings/generator/api.py \
	src/bindings/generator/constants.py src/bindings/generator/emit.py src/bindings/generator/kinds.py \
	src/bindings/generator/fortran.py src/bindings/generator/modules.py \
	src/bindings/api.txt src/bindings/mpi.h.in src/bindings/openmpi.txt src/bindings/mpich.txt src/mpi/constants.txt
BUILT_SOURCES = src/mpi/constants.h \
	src/bindings/standard/mpif.h src/bindings/standard/modules.f90 \
	src/bindings/standard/mpi.h src/bindings/standard/values.h $(nodist_libmpi_abi_so_1_SOURCES) \
	src/bindings/openmpi/mpi.h src/bindings/openmpi/values.h $(nodist_libmpi_so_40_SOURCES) \
	src/bindings/mpich/mpi.h src/bindings/mpich/values.h $(nodist_libmpi_so_12_SOURCES)
MODULES = mpi.mod mpi_f08.mod
CLEANFILES = $(BUILT_SOURCES) $(MODULES) mpi_types.mod $(man1_MANS)
EXTRA_DIST = $(GENERATOR) README.md CHANGELOG.md LICENSE autogen.sh setup.cfg bench debian docs scripts tests

$(BUILT_SOURCES): $(GENERATOR)
	$(AM_V_GEN)PYTHONPATH=$(srcdir)/src/bindings $(PYTHON) -B -m generator $@

mpi_f08.mod: mpi.mod ;
mpi.mod: src/bindings/standard/modules.f90
	$(AM_V_GEN)$(FC) -fsyntax-only $< && touch $(MODULES)

# The faces. Each holds the whole core and needs only libc and libibverbs, so a rank's code is one file.

abidir = $(libdir)
facesdir = $(pkglibdir)
abi_PROGRAMS = libmpi_abi.so.1
faces_PROGRAMS = libmpi.so.40 libmpi.so.12 redirect.so criu-shim.so preload.so
include_HEADERS = src/bindings/mpi-ext.h
nodist_include_HEADERS = src/bindings/standard/mpi.h src/bindings/standard/mpif.h $(MODULES)
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = src/bindings/reprise.pc

# Every job that can be checkpointed copies them, so they go without debugging information.
face_link_flags = -shared -Wl,--strip-debug,-soname,$@,-z,defs,-z,nodelete,--exclude-libs,libjson-c.a,--whole-archive libmpicore.a -Wl,--no-whole-archive
# Not every function looks at every parameter.
face_compile_flags = $(MESSAGE_PATH_FLAGS) -Wno-unused-variable -Wno-unused-but-set-variable -Wno-unused-parameter

# A private json-c, whose names clash with those of other libraries that programs use.
FACE_LIBS = $(BELOW_MPI) $(VERBS_LIBS) -l:libjson-c.a
FACE = src/bindings/support.c src/bindings/support.h src/bindings/fortran.c src/bindings/fortran.h \
	src/bindings/sections.c src/bindings/sections.h

libmpi_abi_so_1_SOURCES = $(FACE) src/bindings/commons.c src/bindings/commons.h src/bindings/standard/face.h
nodist_libmpi_abi_so_1_SOURCES = src/bindings/standard/functions.c src/bindings/standard/procedures.c
libmpi_abi_so_1_CPPFLAGS = $(AM_CPPFLAGS) -DFACE_HEADER='"bindings/standard/face.h"'
libmpi_abi_so_1_CFLAGS = $(face_compile_flags)
libmpi_abi_so_1_LDFLAGS = $(face_link_flags)
libmpi_abi_so_1_LDADD = $(FACE_LIBS)
EXTRA_libmpi_abi_so_1_DEPENDENCIES = libmpicore.a

libmpi_so_40_SOURCES = $(FACE) src/bindings/commons.c src/bindings/openmpi/symbols.c src/bindings/openmpi/face.h \
	src/bindings/openmpi/cxx.c src/bindings/cxx.h
nodist_libmpi_so_40_SOURCES = src/bindings/openmpi/functions.c src/bindings/openmpi/procedures.c
libmpi_so_40_CPPFLAGS = $(AM_CPPFLAGS) -DFACE_HEADER='"bindings/openmpi/face.h"'
libmpi_so_40_CFLAGS = $(face_compile_flags)
libmpi_so_40_LDFLAGS = $(face_link_flags)
libmpi_so_40_LDADD = $(FACE_LIBS)
EXTRA_libmpi_so_40_DEPENDENCIES = libmpicore.a

libmpi_so_12_SOURCES = $(FACE) src/bindings/mpich/symbols.c src/bindings/mpich/face.h src/bindings/mpich/modules.c \
	src/bindings/mpich/cxx.c src/bindings/cxx.h
nodist_libmpi_so_12_SOURCES = src/bindings/mpich/functions.c src/bindings/mpich/procedures.c
libmpi_so_12_CPPFLAGS = $(AM_CPPFLAGS) -DFACE_HEADER='"bindings/mpich/face.h"'
# MPICH's MPI_STATUSES_IGNORE is 1, which the compiler takes for an empty array.
libmpi_so_12_CFLAGS = $(face_compile_flags) --param=min-pagesize=0
libmpi_so_12_LDFLAGS = $(face_link_flags)
libmpi_so_12_LDADD = $(FACE_LIBS)
EXTRA_libmpi_so_12_DEPENDENCIES = libmpicore.a

redirect_so_SOURCES = src/accelerator/ipc_imports.h src/bindings/redirect.c src/bindings/redirect_cuda.c \
	src/bindings/redirect_cuda.h src/bindings/redirect_exec.c src/bindings/redirect_exec.h \
	src/bindings/redirect_text.h src/util/singleton_guard.h
# These are loaded into programs of all kinds, which have no sanitizer's run-time library.
redirect.so criu-shim.so: CFLAGS := $(filter-out -fsanitize=%,$(CFLAGS))
redirect_so_CFLAGS = $(AM_CFLAGS) -ffreestanding -fno-stack-protector
redirect_so_LDFLAGS = -shared -nostdlib -Wl,-z,defs
# On aarch64 the compiler calls libgcc for atomic operations.
redirect_so_LDADD = -lgcc
