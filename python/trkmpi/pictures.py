"""Saves figures small."""

from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image


def png_bytes(figure: Figure) -> bytes:
    """With a palette, which takes a third of the room of full colour."""
    full, small = BytesIO(), BytesIO()
    figure.savefig(full, format="png", dpi=100)
    # The default method neglects colours that few pixels have, such as the ends of a colour bar.
    Image.open(full).convert("RGB").quantize(256, Image.MAXCOVERAGE).save(small, format="png", optimize=True)
    return small.getvalue()


def save_picture(figure: Figure, path: Path) -> None:
    """In the format that the name's ending asks for."""
    if path.suffix.lower() == ".png":
        path.write_bytes(png_bytes(figure))
    else:
        figure.savefig(path)
