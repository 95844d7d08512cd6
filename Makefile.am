AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -Isrc -I$(srcdir)/tools $(RUNTIME_CFLAGS) $(VERBS_CFLAGS) \
	-DPREFIX='"$(prefix)"' -DBINDIR='"$(bindir)"' -DINCLUDEDIR='"$(includedir)"' -DLIBDIR='"$(libdir)"' \
	-DPKGLIBDIR='"$(pkglibdir)"' -DSYSCONFDIR='"$(sysconfdir)"' -DWRAPPED_CC='"$(CC)"' -DWRAPPED_FC='"$(FC)"' -DWRAPPED_CXX='"$(CXX)"'
WARNINGS = -Wall -Wextra $(WERROR)
AM_CFLAGS = -std=gnu11 $(WARNINGS) -fPIC -fvisibility=hidden -pthread
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr

# Layers, from the bottom. Programs take from each archive only what they use.

noinst_LIBRARIES = libutil.a libaccelerator.a libtransport.a libcr.a libruntime.a libmpicore.a

libutil_a_SOURCES =
include src/util/Makefile.mk

libaccelerator_a_SOURCES =
include src/accelerator/Makefile.mk

# A message passes through many small files, and is much faster without the calls between them.
MESSAGE_PATH_FLAGS = $(AM_CFLAGS) -flto=auto -fno-tree-slp-vectorize

libtransport_a_CFLAGS = $(MESSAGE_PATH_FLAGS)
libtransport_a_SOURCES =
include src/transport/Makefile.mk
include src/transport/verbs/Makefile.mk

libcr_a_SOURCES =
include src/cr/Makefile.mk
include src/cr/files/Makefile.mk

libruntime_a_SOURCES =
include src/runtime/Makefile.mk
include src/runtime/launcher/Makefile.mk
include src/runtime/node/Makefile.mk

libmpicore_a_CFLAGS = $(MESSAGE_PATH_FLAGS)
libmpicore_a_SOURCES =
include src/mpi/Makefile.mk
include src/mpi/io/Makefile.mk
src/mpi/libmpicore_a-op_predefined.$(OBJEXT): libmpicore_a_CFLAGS += -fno-lto -ftree-vectorize -fvect-cost-model=dynamic -fwrapv -ffp-contract=off

BELOW_MPI = libruntime.a libcr.a libtransport.a libaccelerator.a libutil.a
LDADD = $(BELOW_MPI) $(RUNTIME_LIBS) $(VERBS_LIBS) -lm

include src/bindings/Makefile.mk

criu_shim_so_SOURCES = src/cr/criu_shim.c
criu_shim_so_LDFLAGS = -shared
criu_shim_so_LDADD =

preload_so_SOURCES = src/preload/wrap.h src/preload/signals.c src/preload/names.c src/preload/contents.c src/preload/streams.c \
	src/preload/changes.c src/preload/changes.h
preload_so_LDFLAGS = -shared -Wl,-z,defs,-z,now,-z,initfirst
preload_so_LDADD = libcr.a libutil.a

# Commands

bin_PROGRAMS = mpirun reprised ompi-checkpoint ompi-restart ompi-migrate ompi-ps ompi_info mpicc \
	reprise-check reprise-tune reprise-pbs-action echkpnt.reprise erestart.reprise
mpirun_SOURCES = src/runtime/mpirun.c
reprised_SOURCES = src/runtime/reprised.c
ompi_checkpoint_SOURCES = tools/ckpt/ompi-checkpoint.c tools/ckpt/request.c tools/ckpt/request.h
ompi_migrate_SOURCES = tools/ckpt/ompi-migrate.c tools/ckpt/request.c
ompi_ps_SOURCES = tools/ckpt/ompi-ps.c tools/ckpt/request.c
ompi_restart_SOURCES = tools/ckpt/ompi-restart.c tools/ckpt/inspect.c tools/ckpt/inspect.h
ompi_info_SOURCES = tools/info/ompi_info.c
mpicc_SOURCES = tools/wrappers/wrapper.c

reprise_check_SOURCES = tools/check/reprise-check.c

reprise_tune_SOURCES = tools/tune/reprise-tune.c
reprise_tune_CPPFLAGS = $(AM_CPPFLAGS) -Isrc/bindings/standard
reprise_tune_LDFLAGS = -L. -Wl,-rpath,'$$ORIGIN/../lib'
reprise_tune_LDADD = libutil.a -l:libmpi_abi.so.1
EXTRA_reprise_tune_DEPENDENCIES = libmpi_abi.so.1

HOOK = tools/hooks/task.c tools/hooks/task.h tools/ckpt/request.c
reprise_pbs_action_SOURCES = tools/hooks/pbs.c $(HOOK)
echkpnt_reprise_SOURCES = tools/hooks/echkpnt.c $(HOOK)
erestart_reprise_SOURCES = tools/hooks/erestart.c $(HOOK)
dist_pkgdata_DATA = tools/hooks/slurm.sbatch tools/hooks/pbs-mom.config tools/hooks/lsf.bsub tools/hooks/htcondor.sub \
	tools/hooks/kubernetes.yaml tools/completion.bash
nodist_pkgdata_DATA = tools/modulefile

# Each manual page is its command's --help, so a cross build has none.
if NATIVE
man1_MANS = mpirun.1 ompi-checkpoint.1 ompi-restart.1 ompi-migrate.1 ompi-ps.1 ompi_info.1 reprise-check.1 reprise-tune.1
endif
mpirun.1: SUMMARY = run an MPI job that can be checkpointed
ompi-checkpoint.1: SUMMARY = take a snapshot of a running job
ompi-restart.1: SUMMARY = restart a job from a snapshot
ompi-migrate.1: SUMMARY = move ranks to other hosts
ompi-ps.1: SUMMARY = list running jobs
ompi_info.1: SUMMARY = describe the installation and its parameters
reprise-check.1: SUMMARY = find out whether this host can checkpoint
reprise-tune.1: SUMMARY = write rules for collective algorithms
$(man1_MANS): %.1: %
	$(AM_V_GEN)LD_LIBRARY_PATH=. $(HELP2MAN) --no-info --name='$(SUMMARY)' --source='$(PACKAGE_STRING)' \
		--version-string=$(PACKAGE_VERSION) --output=$@ ./$<

ALIASES = mpirun:mpiexec mpicc:mpicxx mpicc:mpic++ mpicc:mpifort mpicc:mpif90 mpicc:mpif77

install-exec-hook:
	cd '$(DESTDIR)$(bindir)' && for pair in $(ALIASES); do ln -sf $${pair%:*} $${pair#*:} || exit; done

install-data-hook:
	ln -sf libmpi_abi.so.1 '$(DESTDIR)$(libdir)/libmpi_abi.so'
	ln -sf ../libmpi_abi.so.1 '$(DESTDIR)$(pkglibdir)/libmpi_abi.so.1'

uninstall-hook:
	for pair in $(ALIASES); do rm -f '$(DESTDIR)$(bindir)'/$${pair#*:}; done
	rm -f '$(DESTDIR)$(libdir)/libmpi_abi.so' '$(DESTDIR)$(pkglibdir)/libmpi_abi.so.1'

# "make check" runs the unit tests. scripts/test runs them too, and the tests of the installed commands.

check_PROGRAMS = unit
TESTS = unit
unit_SOURCES =
include tests/unit/Makefile.mk
unit_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS)
unit_LDADD = libmpicore.a $(LDADD) $(CHECK_LIBS)

# For scripts/fuzz.
EXTRA_PROGRAMS = fuzz
fuzz_SOURCES = tests/fuzz/fuzz.c
fuzz_LDFLAGS = -fsanitize=fuzzer

# For scripts/lint: "make FILE.c.tidy", with FILE relative to the top of the source.
%.c.tidy:
	clang-tidy --quiet $(srcdir)/$*.c -- -std=gnu11 $(DEFS) $(AM_CPPFLAGS) $(CHECK_CFLAGS) -Isrc/bindings/standard \
		-I$(srcdir)/src/bindings $(if $(findstring _aarch64,$*),--target=aarch64-linux-gnu \
		-isystem /usr/aarch64-linux-gnu/include) \
		-DFACE_HEADER='"bindings/$(or $(findstring openmpi,$*),$(findstring mpich,$*),standard)/face.h"'
