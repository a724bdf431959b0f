AC_INIT([tracyd], [0.1.0])
AC_CONFIG_AUX_DIR([.build-aux])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_HEADERS([src/config.h])
AM_INIT_AUTOMAKE([1.14 foreign nostdinc subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB

PKG_CHECK_MODULES([DEPS],
  [libmicrohttpd >= 0.9.71 libcjson >= 1.7.13 liblz4 libzstd sqlite3 >= 3.38 yajl zlib libxxhash
   libpcre2-8 >= 10.34])
# Only their headers are needed to build: src/base/library.c loads them at their first use.
PKG_CHECK_MODULES([CAPSTONE], [capstone >= 4])
PKG_CHECK_MODULES([CURL], [libcurl >= 7.88])
PKG_CHECK_MODULES([CHECK], [check], [], [AC_MSG_NOTICE([Check is missing: 'make check' needs it])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
