/* The parts of the installation that the running program belongs to. An installation may be moved as a whole. */
#ifndef RP_UTIL_INSTALL_H
#define RP_UTIL_INSTALL_H

typedef enum { RP_BINDIR, RP_INCLUDEDIR, RP_LIBDIR, RP_PKGLIBDIR, RP_SYSCONFDIR } rp_install_part;

/* An absolute path that stays valid. The program must be installed in bindir. */
const char *rp_install_path(rp_install_part part);

#endif
