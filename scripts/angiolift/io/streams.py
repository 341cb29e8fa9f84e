"""Compressed data, taken in steps: a small file can unpack to gigabytes."""

from collections.abc import Iterable, Iterator

from isal import isal_zlib

MOST_COMPRESSION = 1032  # That deflate can reach.
_STEP = 1 << 20


def inflate(chunks: Iterable[bytes], *, is_raw: bool = False) -> Iterator[bytes]:
    """A gzip or zlib stream, whose checksum is compared at its end, or raw deflate."""
    inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS if is_raw else isal_zlib.MAX_WBITS + 32)
    for chunk in chunks:
        while not inflater.eof and (part := inflater.decompress(chunk, _STEP)):
            chunk = inflater.unconsumed_tail
            yield part
        if inflater.eof:
            return
