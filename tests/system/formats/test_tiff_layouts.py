"""A TIFF's pages are the channels, the images and the values that its writer says they are."""

import os
import struct

import numpy as np
import pytest
from file_runs import RANDOM, read, refusal

tifffile = pytest.importorskip("tifffile")
pytestmark = pytest.mark.usefixtures("in_own_folder")

MOVIE = RANDOM.integers(0, 60000, (2, 3, 4, 10, 14)).astype("u2")  # TZCYX
FRAMES = MOVIE.reshape(6, 4, 10, 14)
PAGES = MOVIE.reshape(24, 10, 14)


def grey(data, name="r.tif", **options):
    tifffile.imwrite(name, data, photometric="minisblack", **options)
    return name


def in_order(axes):
    return MOVIE.transpose(["TZCYX".index(axis) for axis in axes])


def ome(runs, pages, **sizes):
    pixels = {"DimensionOrder": "XYCZT", "SizeZ": 1, **sizes}
    attributes = " ".join(f'{key}="{value}"' for key, value in pixels.items())
    xml = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
        f'UUID="urn:uuid:1"><Image><Pixels {attributes}>{runs}</Pixels></Image></OME>'
    )
    return grey(pages, description=xml, metadata=None)


@pytest.mark.parametrize("truncate", [False, True])
@pytest.mark.parametrize("byteorder", "<>")
def test_an_imagej_hyperstack_has_its_channels(truncate, byteorder):
    grey(MOVIE, imagej=True, truncate=truncate, byteorder=byteorder, metadata={"axes": "TZCYX"})
    assert np.array_equal(read("r.tif").values, FRAMES)
    assert np.array_equal(read("r.tif", "--frame", "3x10x14").values, MOVIE.swapaxes(1, 2))
    assert np.array_equal(read("r.tif", "--channels", 1).values[:, 0], PAGES)


@pytest.mark.parametrize("axes", ["TZCYX", "TCZYX", "CTZYX", "CZTYX", "ZTCYX", "ZCTYX"])
def test_ome_pages_in_any_order_give_the_same_frames(axes):
    grey(in_order(axes), ome=True, metadata={"axes": axes})
    assert np.array_equal(read("r.tif").values, FRAMES)


def test_ome_pages_are_found_where_each_is_said_to_be():
    places = RANDOM.permutation(24)
    runs = "".join(
        f'<TiffData IFD="{page}" FirstT="{plane // 4}" FirstC="{plane % 4}"/>'
        for page, plane in enumerate(places)
    )
    assert np.array_equal(read(ome(runs, PAGES[places], SizeT=6, SizeC=4)).values, FRAMES)


def test_one_file_of_an_ome_set_gives_its_own_channel():
    runs = "".join(
        f'<TiffData IFD="{time}" FirstT="{time}" FirstC="{channel}">'
        f'<UUID FileName="c{channel}.tif">urn:uuid:{channel}</UUID></TiffData>'
        for channel in range(2)
        for time in range(6)
    )
    reading = read(ome(runs, FRAMES[:, 1], SizeT=6, SizeC=2))
    assert np.array_equal(reading.values, FRAMES[:, 1:2])
    assert "one of 2 files" in reading.said


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ('<TiffData IFD="0" PlaneCount="24"/>', "names 24 pages, and it has 22"),
        ("<TiffData/>", "different channels"),
        ('<TiffData PlaneCount="20"/>', "accounts for 20 of its 22"),
        ('<TiffData IFD="0"/><TiffData IFD="1"/>', "twice"),
        ("<BinaryOnly/>", "in another file"),
        ("<TiffData", "XML is damaged"),
    ],
)
def test_an_ome_description_that_does_not_fit_is_refused(runs, cause):
    assert cause in refusal(ome(runs, PAGES[:22], SizeT=6, SizeC=4))
    assert np.array_equal(read("r.tif", "--channels", 1).values[:, 0], PAGES[:22])


@pytest.mark.parametrize(
    "tags",
    [
        {"software": "SI.hChannels.channelsActive = 1\nSI.hChannels.channelSave = [1;2;3;4]"},
        {"description": "Frame Number = 1\nscanimage.SI.hChannels.channelSave = [1 2 3 4]"},
        {"description": "state.configPath=''\rstate.acq.numberOfChannelsSave=4\r"},
    ],
)
def test_scanimage_saves_a_page_for_each_channel(tags):
    assert np.array_equal(read(grey(PAGES, metadata=None, **tags)).values, FRAMES)
    assert "ScanImage says that it has 4 channels" in refusal(
        grey(PAGES[:7], metadata=None, **tags)
    )


@pytest.mark.parametrize("truncate", [False, True])
@pytest.mark.parametrize("axes", ["TZCYX", "TCZYX", "CTZYX"])
def test_tifffiles_axes_name_the_channels(axes, truncate):
    grey(in_order(axes), truncate=truncate, metadata={"axes": axes})
    assert np.array_equal(read("r.tif").values, FRAMES)


def test_unlisted_pages_that_are_cut_short_or_in_several_arrays_are_refused():
    os.truncate(grey(PAGES, truncate=True), PAGES.nbytes)
    assert "says that it has 24 images" in refusal("r.tif")
    with tifffile.TiffWriter("r.tif") as file:
        for part in (PAGES[:5], PAGES[5:]):
            file.write(part, truncate=True)
    assert "cannot read r.tif" in refusal("r.tif")


def test_a_metamorph_stack_has_a_plane_for_each_entry_of_its_tag():
    entries = (33629, "2I", 24, [1] * 48, True)
    grey(PAGES, truncate=True, extratags=[entries])
    with tifffile.TiffFile("r.tif", mode="r+b", is_stk=False) as file:
        file.pages[0].tags["ImageDescription"].overwrite("")
    assert np.array_equal(read("r.tif").values[:, 0], PAGES)


@pytest.mark.parametrize(
    ("dtype", "keys", "unit"),
    [
        ("u2", {"cf": 0, "c0": -32768, "c1": 1, "vunit": "Gray Value"}, "counts"),
        ("u2", {"cf": 0, "c0": -1024, "c1": 0.5, "vunit": "HU"}, "HU"),
        ("u1", {"cf": 1, "c0": 1, "c1": 2, "c2": 0.25, "vunit": "nm"}, "nm"),
    ],
)
def test_imagejs_calibration_is_applied_unless_counts_are_asked_for(dtype, keys, unit):
    stored = PAGES[0].astype(dtype)
    reading = read(grey(stored, imagej=True, metadata=keys))
    coefficients = [keys[name] for name in ("c2", "c1", "c0") if name in keys]
    assert np.array_equal(reading.values[0, 0], np.polyval(coefficients, stored.astype(float)))
    assert reading.description["unit"] == unit
    assert np.array_equal(read("r.tif", "--counts").values[0, 0], stored)


def test_a_calibration_that_is_no_polynomial_is_refused():
    assert "calibration" in refusal(grey(PAGES[0], imagej=True, metadata={"cf": 4, "c0": 1}))


def test_channels_of_colour_pages_are_refused_with_a_way_out():
    colours = np.moveaxis(MOVIE[0], 0, -1).astype("u1")
    tifffile.imwrite("r.tif", colours, imagej=True, metadata={"axes": "CYXS"})
    assert "4 channels of 3 colours each" in refusal("r.tif")
    assert np.array_equal(read("r.tif", "--channels", 3).values, np.moveaxis(colours, -1, 1))


def test_a_palettes_indices_are_the_values():
    image = PAGES[0].astype("u1")
    colours = RANDOM.integers(0, 65536, (3, 256)).astype("u2")
    tifffile.imwrite("r.tif", image, photometric="palette", colormap=colours)
    reading = read("r.tif")
    assert np.array_equal(reading.values[0, 0], image)
    assert "indices" in reading.said


@pytest.mark.parametrize(("bits", "signed"), [(1, 0), (4, 0), (10, 0), (12, 0), (12, 1), (14, 0)])
def test_packed_pixels_are_unpacked_row_by_row(bits, signed):
    image = RANDOM.integers(0, 2**bits, (9, 13)) - signed * 2 ** (bits - 1)
    rows = ["".join(f"{value % 2**bits:0{bits}b}" for value in row) for row in image]
    packed = np.packbits([[int(digit) for digit in row] for row in rows], axis=1)
    grey(packed.view("i1" if signed else "u1"), rowsperstrip=4, metadata=None)
    with tifffile.TiffFile("r.tif") as file:
        places = [file.pages[0].tags[name].valueoffset for name in ("ImageWidth", "BitsPerSample")]
    with open("r.tif", "r+b") as file:
        for place, value in zip(places, (13, bits), strict=True):
            file.seek(place)
            file.write(struct.pack("<H", value))
    assert np.array_equal(read("r.tif").values[0, 0], image)


@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<c16", ">c16"])
def test_half_floats_and_double_complex_pixels_are_read(dtype):
    image = (RANDOM.normal(size=(10, 14)) * 10.0 ** RANDOM.integers(-7, 4, 14)).astype(dtype)
    assert np.array_equal(read(grey(image, byteorder=dtype[0])).values[0, 0], image)


def test_flags_cannot_make_channels_of_alternate_pixels():
    grey(PAGES, metadata=None)
    assert "as TIFF it gives 1 channel of ru16_le" in refusal("r.tif", "--channels", 2)
    assert "leave out format" in refusal("r.tif", "--format", "rf32_le")
    assert np.array_equal(read("r.tif", "--channels", 4, "--planar", 140).values, FRAMES)


def test_unscaled_values_are_labelled_counts():
    assert read(grey(PAGES), stages="[fft, power]").description["unit"] == "counts^2"
    assert read("r.tif", "--unit", "DN").description["unit"] == "DN"
    PAGES.tofile("r.u16")
    assert read("r.u16", "--counts").description["unit"] == "counts"
    assert read("r.u16").description["unit"] == "FS"
