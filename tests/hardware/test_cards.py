from collections import defaultdict

import pytest

from gpuprov.hardware.gpu import same_model
from gpuprov.hardware.lookup import SHIPPED, HardwareTables


@pytest.mark.parametrize(
    ("name", "model", "arch"),
    [
        ("Tesla P4", "P4", "sm_61"),
        ("Tesla P40", "P40", "sm_61"),
        ("Quadro P400", "Quadro P400", "sm_61"),
        ("Tesla V100S-PCIE-32GB", "V100S", "sm_70"),
        ("Tesla T4", "T4", "sm_75"),
        ("NVIDIA T400 4GB", "T400", "sm_75"),
        ("NVIDIA A10", "A10", "sm_86"),
        ("NVIDIA A10G", "A10G", "sm_86"),
        ("NVIDIA A100 80GB PCIe", "A100", "sm_80"),
        ("NVIDIA RTX A1000", "RTX A1000", "sm_86"),
        ("NVIDIA A30", "A30", "sm_80"),
        ("NVIDIA A800-SXM4-80GB", "A800", "sm_80"),
        ("NVIDIA RTX A4000", "RTX A4000", "sm_86"),
        ("NVIDIA L40S", "L40S", "sm_89"),
        ("NVIDIA H100 PCIe", "H100", "sm_90"),
        ("NVIDIA H800 NVL", "H800", "sm_90"),
        ("NVIDIA H20-3e", "H20", "sm_90"),
        ("NVIDIA GH200 480GB", "GH200", "sm_90"),
        ("NVIDIA GB10", "GB10", "sm_121"),
        ("NVIDIA GB200", "GB200", "sm_100"),
        ("NVIDIA GB300", "GB300", "sm_103"),
        ("Quadro RTX 6000", "Quadro RTX 6000", "sm_75"),
        ("NVIDIA RTX A6000", "RTX A6000", "sm_86"),
        ("NVIDIA RTX 6000 Ada Generation", "RTX 6000 Ada", "sm_89"),
        ("NVIDIA RTX 4000 SFF Ada Generation", "RTX 4000 Ada", "sm_89"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "RTX PRO 6000", "sm_120"),
        ("GeForce GTX TITAN", "GTX TITAN", "sm_35"),
        ("GeForce GTX TITAN Black", "GTX TITAN Black", "sm_35"),
        ("NVIDIA GeForce GTX TITAN X", "GTX TITAN X", "sm_52"),
        ("NVIDIA TITAN X (Pascal)", "TITAN X Pascal", "sm_61"),
        ("NVIDIA TITAN Xp", "TITAN Xp", "sm_61"),
        ("NVIDIA TITAN V", "TITAN V", "sm_70"),
        ("NVIDIA TITAN RTX", "TITAN RTX", "sm_75"),
        ("NVIDIA GeForce GTX 1060 6GB", "GTX 1060", "sm_61"),
        ("NVIDIA GeForce RTX 2080 Super with Max-Q Design", "RTX 2080 Super", "sm_75"),
        ("NVIDIA GeForce RTX 3050 Laptop GPU", "RTX 3050 Laptop", "sm_86"),
        ("NVIDIA GeForce RTX 3050 A Laptop GPU", "RTX 3050 A Laptop", "sm_89"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "RTX 4070 Ti Super", "sm_89"),
        ("NVIDIA GeForce RTX 4090 D", "RTX 4090 D", "sm_89"),
        ("NVIDIA GeForce RTX 5070 Ti Laptop GPU", "RTX 5070 Ti Laptop", "sm_120"),
        ("AMD Instinct MI350X", "MI350X", "gfx950"),
        ("AMD Radeon RX 5700 XT", "RX 5700 XT", "gfx1010"),
        ("AMD Radeon RX 6800 XT", "RX 6800 XT", "gfx1030"),
        ("AMD Radeon RX 7600 XT", "RX 7600 XT", "gfx1102"),
        ("Radeon RX 7900 XT", "RX 7900 XT", "gfx1100"),
        ("Radeon RX 7900 XTX", "RX 7900 XTX", "gfx1100"),
        ("Radeon RX 7900 GRE", "RX 7900 GRE", "gfx1100"),
        ("AMD Radeon PRO W7900 Dual Slot", "W7900", "gfx1100"),
        ("AMD Radeon RX 9070 XT", "RX 9070 XT", "gfx1201"),
    ],
)
def test_a_driver_s_name_finds_its_card(name, model, arch):
    card = SHIPPED.find_card(name)
    assert (card.model, card.arch) == (model, arch)
    assert same_model(model, name)


@pytest.mark.parametrize(
    ("gres_type", "model"),
    [
        ("rtx6000ada", "RTX 6000 Ada"),
        ("rtxpro6000", "RTX PRO 6000"),
        ("quadro_rtx_6000", "Quadro RTX 6000"),
        ("rtx8000", "Quadro RTX 8000"),
        ("titanrtx", "TITAN RTX"),
        ("titanxp", "TITAN Xp"),
        ("gtxtitanx", "GTX TITAN X"),
        ("rtx4090d", "RTX 4090 D"),
        ("rx7900xtx", "RX 7900 XTX"),
    ],
)
def test_words_may_run_together(gres_type, model):
    assert SHIPPED.find_card(gres_type).model == model


@pytest.mark.parametrize("name", ["rtx6000", "RTX 5000", "titan", "titanx", "NVIDIA", ""])
def test_a_name_that_fits_several_generations_finds_none(name):
    assert SHIPPED.find_card(name) is None


def test_a_vague_name_admits_each_generation_and_an_exact_one_does_not():
    assert same_model("rtx6000", "NVIDIA RTX 6000 Ada Generation")
    assert same_model("titan", "NVIDIA TITAN RTX")
    assert not same_model("Quadro RTX 6000", "NVIDIA RTX 6000 Ada Generation")
    assert not same_model("TITAN RTX", "NVIDIA TITAN V")


def test_no_card_hides_another():
    assert [card for card in SHIPPED.cards if SHIPPED.find_card(card.model) != card] == []


def test_only_radeons_of_one_architecture_share_an_id():
    sharing = defaultdict(list)
    for card in SHIPPED.cards:
        for pci_id in card.pci_ids:
            sharing[card.vendor, pci_id].append(card)
    for (vendor, pci_id), group in sharing.items():
        assert {card.arch for card in group} == {SHIPPED.card_by_pci_id(vendor, pci_id).arch}
        assert vendor == "amd" or len(group) == 1


def test_a_site_s_card_wins_over_one_that_is_as_specific():
    assert SHIPPED.find_card("NVIDIA A100X A100").model == "A100"
    tables = HardwareTables({"gpus": {"A100X": {"arch": "sm_80", "pci": []}}})
    assert tables.find_card("NVIDIA A100X A100").model == "A100X"
