AC_INIT([Reprise], [0.2.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/bindings/api.txt])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability tar-pax])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*-linux-gnu | aarch64-*-linux-gnu], [], [AC_MSG_ERROR([Reprise needs GNU/Linux on x86-64 or aarch64])])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])

AC_PROG_CC
AM_CONDITIONAL([NATIVE], [test "$cross_compiling" = no])
AC_CHECK_TOOLS([CXX], [g++ c++], [c++])
AC_CHECK_TOOLS([FC], [gfortran])
AS_IF([test -z "$FC"], [AC_MSG_ERROR([Reprise needs gfortran for its Fortran modules])])
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
AM_PATH_PYTHON([3.9])
AM_MISSING_PROG([HELP2MAN], [help2man])

PKG_CHECK_MODULES([RUNTIME], [libevent_core >= 2.1 hwloc >= 2.1 json-c >= 0.14 libxxhash >= 0.8 libsodium >= 1.0.16 blosc >= 1.16])
PKG_CHECK_MODULES([VERBS], [libibverbs >= 1.11])
PKG_CHECK_MODULES([CHECK], [check >= 0.15], [], [AC_MSG_WARN([without Check, "make check" cannot build its tests])])

AC_CHECK_HEADERS([valgrind/memcheck.h])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile src/bindings/reprise.pc tools/modulefile])
AC_OUTPUT
