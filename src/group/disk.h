/* What a group has on disk: its manifest, and the files of its members. */
#ifndef GROUP_DISK_H
#define GROUP_DISK_H

#include "group/state.h"

/* Writes the manifest if the members have changed. Only the worker calls it while that runs. */
bool group_write_manifest(Group *group, Error *error);

/* For a group that has ended: the SourceKind functions of the same meaning. */
bool group_members_have_copies(void *source);
bool group_keep_members(void *source, Error *error);

#endif
