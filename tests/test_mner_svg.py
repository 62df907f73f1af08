"""MNER-SVG's graphs and network."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch_geometric.nn import GATConv, GCNConv
from torch_geometric.utils import softmax

from common.data.batching import Example
from common.data.record import Entity, Record
from common.nn.text_encoder import TextEncoder
from projects.mner_svg.drawings import Drawing
from projects.mner_svg.extractor import SVGExtractor
from projects.mner_svg.layers import SelfAttention, SwishAttention
from projects.mner_svg.network import interaction_graph
from projects.mner_svg.settings import SVGBlueprint, SVGSettings
from projects.mner_svg.structure import STRUCTURE_SIZE
from projects.mner_svg.syntax import Parser

import tiny


class SwishGATConv(GATConv):
    def edge_update(self, alpha_j, alpha_i, edge_attr, index, ptr, dim_size):
        return softmax(F.silu(alpha_j + alpha_i), index, ptr, dim_size)


def test_the_dense_gat_equals_torch_geometrics_with_swish():
    torch.manual_seed(0)
    ours, theirs = SwishAttention(24, 4), SwishGATConv(24, 6, heads=4, bias=False)
    theirs.lin.weight.data = ours.w.weight.data
    theirs.att_dst.data, theirs.att_src.data = ours.a_own.data[None], ours.a_neighbour.data[None]
    nodes = torch.randn(3, 11, 24, requires_grad=True)
    adjacency = (torch.rand(3, 11, 11) < 0.4) | torch.eye(11, dtype=torch.bool)
    found = ours(nodes, adjacency)
    expected = torch.stack(
        [theirs(x, a.T.nonzero().T) for x, a in zip(nodes, adjacency, strict=True)]
    )
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.square().sum(), nodes) for y in (found, expected))
    )
    torch.testing.assert_close(ours(nodes, adjacency[:, :4]), expected[:, :4])


def test_self_attention_is_equation_1():
    torch.manual_seed(0)
    layer, words = SelfAttention(8, 1, 0.0), torch.randn(1, 5, 8)
    layer.value.reset_parameters()
    h = words[0, :3]
    m = (layer.query(h) @ layer.key(h).T / 8**0.5).softmax(-1)
    expected = F.layer_norm(h + m @ layer.value(h), [8])
    torch.testing.assert_close(layer(words, torch.arange(5)[None] < 3)[0, :3], expected)


def test_the_interaction_graph_has_the_papers_edges():
    masks = ([1, 1, 0], [1, 0, 0], [1, 1, 1], [1, 0, 1])
    graph = interaction_graph(*(torch.tensor([mask]).bool() for mask in masks))
    assert graph[0].int().tolist() == [
        [1, 1, 0, 1, 0, 1],  # in a noun phrase
        [1, 1, 0, 1, 1, 1],  # another word
        [0, 0, 1, 0, 0, 0],  # padding
        [1, 1, 0, 1, 1, 1],  # a covered cell
        [0, 1, 0, 1, 1, 1],  # an empty cell
        [1, 1, 0, 1, 1, 1],  # the structural node
    ]


@pytest.fixture(scope="module")
def build(tiny_bert, tmp_path_factory):
    parser = tiny.parser(tmp_path_factory.mktemp("parser"))

    def make(pictures=True, **options):
        blueprint = SVGBlueprint(
            settings=SVGSettings(text_encoder=tiny_bert, parser=parser, heads=4, **options),
            types={"cat": None, "town": None},
            reads_knowledge=False,
            raster_encoder="a resnet" if pictures else None,
            region_size=6 * pictures,
            references=None,
        )
        torch.manual_seed(0)
        extractor = SVGExtractor(blueprint, TextEncoder.pretrained(tiny_bert)).eval()
        extractor.network.self_attention.value.reset_parameters()
        extractor.load_helpers(None)
        return extractor

    return make


def drawing(seed):
    chance = np.random.default_rng(seed)
    regions, structure = chance.normal(size=(49, 6)), chance.random(STRUCTURE_SIZE, np.float32)
    return Drawing(regions.astype(np.float16), chance.random(49) < 0.5, structure, np.zeros(0))


EXAMPLES = [
    Example(
        Record(text="Juno loves Oslo", entities=[Entity(start=0, end=4, type="cat")]), drawing(0)
    ),
    Example(Record(text="Greetings from Cape Town, all")),
    Example(Record(text=""), drawing(1)),
    Example(Record(text="Spotted Kiwi in Oslo. " * 110), drawing(2)),
]


@torch.no_grad()
def word_states(extractor, examples):
    batch = extractor.collate(examples)
    return [own[mask] for own, mask in zip(extractor.network(batch)[0], batch.mask, strict=True)]


def test_the_parse_becomes_the_graph_that_gcnconv_would_normalise(build):
    extractor = build()
    batch = extractor.collate(EXAMPLES[1::-1])
    assert batch.in_noun_phrase[1].tolist() == [True, False, True, False, False, False]
    ours, theirs, nodes = (
        extractor.network.text_gcn.convolution,
        GCNConv(32, 32),
        torch.randn(12, 32),
    )
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(
        ours(nodes, batch.dependencies.index, batch.dependencies.weights)[6:9],
        theirs(nodes[6:9], torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])),
    )
    edges = extractor.network.visual.edges
    assert sorted(edges[1, edges[0] == 8].tolist()) == [0, 1, 2, 7, 8, 9, 14, 15, 16]


def test_without_a_parser_words_form_a_chain():
    assert Parser(None)(["a b, c", ""]) == [([0, 0, 1, 2], [False] * 4), ([], [])]


@pytest.mark.parametrize("options", [{}, {"gat_layers": 0}, {"pictures": False}])
def test_a_records_states_do_not_depend_on_its_batch(build, options):
    extractor = build(**options)
    for one, states in zip(EXAMPLES, word_states(extractor, EXAMPLES), strict=True):
        torch.testing.assert_close(word_states(extractor, [one])[0], states, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"raster": False}, {"structure": False}, {"gat_layers": 0}]
)
def test_each_branch_that_is_on_reaches_every_word_of_a_long_text(build, options):
    record, own, other = EXAMPLES[3].record, drawing(2), drawing(3)
    pictures = [
        own,
        Drawing(other.regions, own.covered, own.structure, None),
        Drawing(own.regions, own.covered, other.structure, None),
    ]
    before, *afters = word_states(build(**options), [Example(record, p) for p in pictures])
    for branch, after in zip(("raster", "structure"), afters, strict=True):
        changed = (before - after).abs().amax(-1) > 1e-5
        assert changed.all() if options.get(branch, True) else not changed.any()


def test_lambda_mixes_the_graphs_states_with_the_encoders(build):
    (graph,), (mixed,) = (word_states(build(balance=share), EXAMPLES[:1]) for share in (1, 0.25))
    extractor = build()
    batch = extractor.collate(EXAMPLES[:1])
    (encoded,) = batch.word_states(extractor.text_encoder(batch.text).text)
    torch.testing.assert_close(mixed, 0.25 * graph + 0.75 * encoded)


@pytest.mark.parametrize("options", [{}, {"gat_layers": 0}, {"raster": False}, {"pictures": False}])
@pytest.mark.parametrize("examples", [EXAMPLES, [Example(Record(text=""))]], ids=["mixed", "empty"])
def test_every_weight_gets_a_gradient_as_ddp_requires(build, options, examples):
    extractor = build(**options).train()
    extractor.losses(extractor.collate(examples))["crf"].backward()
    for name, parameter in extractor.named_parameters():
        assert parameter.grad.isfinite().all(), name
