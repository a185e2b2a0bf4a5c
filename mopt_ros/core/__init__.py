"""Array types, atomic writes, cache folders, image decoding and the count of cores."""
