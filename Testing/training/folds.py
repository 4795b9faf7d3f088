"""Which fold a patient belongs to. The LIDC sets share patients, so the name alone decides."""

import zlib

FOLDS = 4


def fold_of(patient):
    return zlib.crc32(patient.encode()) % FOLDS
