"""Compressed data, measured before anything is allocated for it."""

from collections.abc import Iterable

from isal import isal_zlib

MOST_COMPRESSION = 1032  # That deflate can reach.
_STEP = 1 << 22


def inflated_size(chunks: Iterable[bytes], *, is_raw: bool = False, enough: float = float("inf")) -> int:
    """Of a gzip or zlib stream, whose checksum is compared, or of raw deflate. Stops beyond `enough`."""
    size, inflater = 0, isal_zlib.decompressobj(-isal_zlib.MAX_WBITS if is_raw else isal_zlib.MAX_WBITS + 32)
    for chunk in chunks:
        while not inflater.eof and size <= enough and (part := inflater.decompress(chunk, _STEP)):
            size, chunk = size + len(part), inflater.unconsumed_tail
        if inflater.eof or size > enough:
            break
    return size
