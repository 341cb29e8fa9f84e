"""A reader of binary DICOM SEG written from the standard, sharing nothing with highdicom or angiolift."""

import numpy as np
import pydicom


def marked_points(path):
    """The RAS position of each voxel that is set."""
    seg = pydicom.dcmread(path)
    shape = (int(seg.NumberOfFrames), seg.Rows, seg.Columns)
    bits = np.unpackbits(np.frombuffer(seg.PixelData, np.uint8), count=np.prod(shape), bitorder="little")
    frame, row, column = np.nonzero(bits.reshape(shape))
    shared = seg.SharedFunctionalGroupsSequence[0]
    along_row, along_column = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    between_rows, between_columns = shared.PixelMeasuresSequence[0].PixelSpacing
    corners = np.array(
        [f.PlanePositionSequence[0].ImagePositionPatient for f in seg.PerFrameFunctionalGroupsSequence]
    )
    lps = (
        corners[frame]
        + np.outer(column * between_columns, along_row)
        + np.outer(row * between_rows, along_column)
    )
    return lps * (-1, -1, 1)
