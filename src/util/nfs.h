/* Access that bypasses an NFS client's caches. A client caches names, attributes and pages for up to a minute, and so
 * misses what other hosts have done. On other file systems these calls change nothing. None of them allocates. */
#ifndef RP_UTIL_NFS_H
#define RP_UTIL_NFS_H

/* Returns 1 if `fd` is on NFS, 0 if it is not, or -1 with errno set. */
int rp_is_on_nfs(int fd);

/* Makes the client fetch the attributes of a file or directory, which is named as for statx; an empty `path` names
 * `directory` itself. If those have changed, the client drops its cached pages or names. Returns 0, or -1 with errno
 * set. */
int rp_revalidate_attributes(int directory, const char *path);

/* Revalidates each directory on the absolute `path`, so that a lookup gives the server's answer. It stops at one that
 * does not exist. Returns 0, or -1 with errno set. */
int rp_revalidate_parents(const char *path);

/* Opens `path` for reading, with further `flags`. Reads and fstat then give what the server has. Returns the
 * descriptor, or -1 with errno set. */
int rp_open_uncached(const char *path, int flags);

#endif
