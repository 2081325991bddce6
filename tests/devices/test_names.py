import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbtrack.devices import everyday_names, find_in_text, resolve
from kbtrack.selection.catalog import Additions, Hardware, load_catalog
from kbtrack.support.errors import InputError

CATALOG = load_catalog()
NAMES = {
    "sm70": ["Tesla V100-SXM2-32GB", "Tesla V100S-PCIE-32GB", "volta", "7.0"],
    "sm75": ["Tesla T4", "NVIDIA GeForce RTX 2080 Ti", "Quadro RTX 6000", "2080ti"],
    "sm80": ["NVIDIA A100-SXM4-80GB", "A100-PCIE-40GB", "NVIDIA A100 80GB PCIe", "a 100",
             "GRID A100D-40C", "NVIDIA A100-SXM4-40GB MIG 1g.5gb", "DGX A100",
             "NVIDIA A100-PG509-200", "NVIDIA A800 40GB Active"],
    "sm86": ["NVIDIA A10G", "A10 24GB", "NVIDIA A10-24Q", "NVIDIA RTX A6000", "a6000", "3090"],
    "sm87": ["sm87", "Orin (nvgpu)", "Jetson Orin Nano", "8.7"],
    "sm89": ["8.9", "sm_89", "SM 8.9", "compute capability 8.9", "RTX4090", "geforcertx4090",
             "NVIDIA RTX 6000 Ada Generation", "NVIDIA GeForce RTX 4070 Ti SUPER", "Ada",
             "NVIDIA GeForce RTX 4060 Laptop GPU", "NVIDIA RTX 4000 SFF Ada Generation", "l40s"],
    "sm90": ["NVIDIA H100 80GB HBM3", "8x H100", "H100 x8", "sm_90a", "NVIDIA H20-3e", " hopper\r",
             "NVIDIA GH200 144G HBM3e", "GPU 0: NVIDIA H200 NVL (UUID: GPU-12ab)", "NVIDIA L20Y",
             "Hopper H100", "nvidia-h100-mega-80gb", "NVIDIA-H100-80GB-HBM3-SHARED"],
    "sm100": ["NVIDIA B200", "GB200 NVL72", "10.0"],
    "sm103": ["NVIDIA B300 SXM6 AC", "Blackwell Ultra"],
    "sm107": ["Rubin", "NVIDIA VR200", "Vera Rubin NVL72"],
    "sm110": ["NVIDIA Thor", "Jetson Thor"],
    "sm120": ["NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "RTX PRO 6000",
              "NVIDIA RTX 6000D", "rtx-5090", "12.0", "RTX 6000 Pro", "RTX 5090 (Blackwell)",
              "NVIDIA RTX PRO 5000 72GB Blackwell", "RTX 6000, 12.0"],
    "sm121": ["NVIDIA GB10", "DGX Spark", "GB10 (DGX Spark)", "NVIDIA GB10 (sm_121)",
              "DGX Spark GB10", "NVIDIA GB10 DGX Spark"],
    "gfx90a": ["AMD Instinct MI250X", "GFX90A", "CDNA2", "AMD Instinct MI250X / MI250"],
    "gfx942": ["AMD Instinct MI300X VF", "AMD_Instinct_MI325X", "gfx942:sramecc+:xnack-"],
    "gfx1100": ["Radeon RX 7900 XTX (gfx1100)", "7900xtx", "AMD Radeon PRO W7900 Dual Slot"],
    "gfx1151": ["gfx1151", "Strix Halo", "AMD Radeon Graphics (gfx1151)", "Radeon 8060S Graphics"],
    "gfx1201": ["Radeon AI PRO R9700", "R9700"],
    "xpu": ["Intel(R) Arc(TM) Pro B60 Graphics", "Intel(R) Data Center GPU Max 1550", "XPU",
            "Intel(R) Graphics [0xe211]"],
    "cpu_amx": ["CPU-AMX"],
}  # fmt: skip


@pytest.mark.parametrize(("name", "expected"), [(n, h) for h in NAMES for n in NAMES[h]])
def test_a_name_as_tools_print_it_or_people_type_it(name, expected):
    assert resolve(CATALOG, name).name == expected


def test_every_product_means_its_own_hardware():
    for hardware, products in everyday_names().items():
        assert {resolve(CATALOG, product).name for product in products} == {hardware}


@pytest.mark.parametrize(
    ("name", "choices"),
    [
        ("RTX 6000", ["Quadro RTX 6000 (sm75)", "RTX 6000 Ada (sm89)", "Blackwell (sm120)"]),
        ("NVIDIA RTX 4000", ["sm75", "sm89", "sm120"]),
        ("Blackwell", ["sm100", "sm103", "sm110", "sm120", "sm121"]),
        ("ampere", ["A100 (sm80)", "sm86"]),
        ("sm12x", ["sm120 or sm121"]),
        ("A100 (sm90)", ["A100 (sm80)", "sm90"]),
        ("A100/H100", ["A100 (sm80)", "H100 (sm90)"]),
        ("RDNA4", ["gfx1200", "gfx1201"]),
    ],
)
def test_an_ambiguous_name_lists_the_choices(name, choices):
    with pytest.raises(InputError, match="ambiguous") as error:
        resolve(CATALOG, name)
    assert all(choice in str(error.value) for choice in choices)


@pytest.mark.parametrize(
    "name", ["", "NVIDIA", "H1000", "A105 8GB", "RTX 6090", "RX 6800M", "A100 H100", "99.9", "sm0"]
)
def test_an_unknown_name_is_never_guessed(name):
    with pytest.raises(InputError, match="Unknown hardware"):
        resolve(CATALOG, name)


def test_a_users_own_name_wins():
    own = {"h100": Hardware("cuda", capability=80), "lab-box": Hardware("rocm", gfx="gfx908")}
    catalog = load_catalog([Additions(hardware=own)])
    assert resolve(catalog, "H100").capability == 80
    assert resolve(catalog, "Lab Box").gfx == "gfx908"
    found = find_in_text(catalog, "An H100 or the lab-box.")
    assert [members[0].name for _, _, members in found] == ["h100", "lab-box"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("On A100s and 8xH100.", {"A100": "sm80", "H100": "sm90"}),
        ("An NVIDIA A100-SXM4-80GB, too", {"NVIDIA A100-SXM4-80GB": "sm80"}),
        ("SM90+ or `sm_120a`, gfx942.", {"SM90": "sm90", "sm_120a": "sm120", "gfx942": "gfx942"}),
        ("Ampere and SM12x", {"Ampere": "sm80 sm86 sm87", "SM12x": "sm120 sm121"}),
        ("the RTX PRO 6000 Blackwell", {"RTX PRO 6000 Blackwell": "sm120"}),
        ("compute capability 8.9 or RDNA 3.5", {"compute capability 8.9": "sm89",
                                                "RDNA 3.5": "gfx1150 gfx1151"}),
        ("W4A16, A16, 4090 rows, max 1100, version 8.9, a hopper, is_sm90_supported", {}),
    ],
)  # fmt: skip
def test_names_in_prose(text, expected):
    found = find_in_text(CATALOG, text)
    assert {text[a:b]: " ".join(h.name for h in members) for a, b, members in found} == expected


@settings(derandomize=True, database=None, deadline=None)
@given(st.text() | st.from_regex(r"(?i)(sm|gfx|RTX |A|)[\d._x]{1,5}[a-f]?", fullmatch=True))
def test_any_text_gives_hardware_or_a_message(text):
    with contextlib.suppress(InputError):
        assert resolve(CATALOG, text).name
    assert all(0 <= a < b <= len(text) and found for a, b, found in find_in_text(CATALOG, text))
