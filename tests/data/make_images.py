"""Writes the small images that C tests decode. Run it in this folder, with Pillow."""

from PIL import Image

# Its left half is red and its right half blue. It is shown turned a quarter clockwise.
halves = Image.new("RGB", (32, 16), (200, 0, 0))
halves.paste((0, 0, 200), (16, 0, 32, 16))
exif = Image.Exif()
exif[0x0112] = 6
halves.save("turned.jpg", quality=95, subsampling=0, progressive=True, exif=exif)

palette = Image.frombytes("P", (3, 2), bytes([0, 1, 2, 2, 1, 0]))
palette.putpalette([10, 20, 30, 40, 50, 60, 70, 80, 90])
palette.save("palette.png", transparency=bytes([255, 128, 0]))
