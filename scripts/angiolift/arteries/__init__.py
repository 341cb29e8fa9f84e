"""Names for the vessels of a head: graph -> sections -> network -> anatomy. Only `training` needs torch."""
