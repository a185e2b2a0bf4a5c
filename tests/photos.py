"""Saves JPEGs as a DJI camera does."""

from PIL import Image


def save_photo(path, pixels, exif, dji, elements=False):
    """`exif` goes by tag numbers. `dji` goes into XMP, as attributes or as elements."""
    tags = Image.Exif()
    tags.update(exif)
    form = "<drone-dji:{0}>{1}</drone-dji:{0}>" if elements else 'drone-dji:{0}="{1}"'
    body = "\n".join(form.format(*item) for item in dji.items())
    body = f">{body}</rdf:Description>" if elements else f"{body}/>"
    packet = f"http://ns.adobe.com/xap/1.0/\0<rdf:Description {body}".encode()
    Image.fromarray(pixels).save(path, exif=tags, quality=90)
    data, length = path.read_bytes(), (len(packet) + 2).to_bytes(2, "big")
    path.write_bytes(data[:2] + b"\xff\xe1" + length + packet + data[2:])
    return path
