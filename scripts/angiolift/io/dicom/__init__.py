"""DICOM: from an export to one regular volume, and from a mask to a SEG. Imported only for DICOM."""
