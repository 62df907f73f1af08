"""The CRF and the graph attention alone. Each function gives the seconds of one call."""

import torch
from torch.nn import functional as F

from benchmarks.speed.workload import BATCH_SIZE, Workload, seconds
from common.nn.hardware import autocast, best_device

DEVICE = best_device()


def _timed(work, calls):
    def finished():
        work()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()

    return seconds(finished, calls)


def _word_mask(workload: Workload):
    tweets = workload.first_tweets(BATCH_SIZE)
    lengths = torch.tensor([len(record.words) for record in tweets], device=DEVICE)
    return torch.arange(lengths.max(), device=DEVICE) < lengths[:, None]


def crf(workload: Workload, peer: bool, types: int, decodes: bool) -> float:
    import torchcrf

    from common.nn.crf import CRF

    torch.manual_seed(0)
    mask, ours = _word_mask(workload), CRF(types).to(DEVICE)
    emissions = torch.randn(*mask.shape, 2 * types + 1, device=DEVICE, requires_grad=True)
    tags = ours.decode(torch.randn_like(emissions), mask)
    layer = torchcrf.CRF(2 * types + 1, batch_first=True).to(DEVICE) if peer else ours
    if decodes:
        return _timed(torch.no_grad()(lambda: layer.decode(emissions, mask)), 200)
    return _timed(lambda: layer(emissions, tags, mask).sum().backward(), 100)


def graph_attention(workload: Workload, peer: bool) -> float:
    """Forward and backward through one layer, on tweets' words and 50 visual nodes."""
    from torch_geometric.nn import GATConv
    from torch_geometric.utils import softmax

    from projects.mner_svg.layers import SwishAttention
    from projects.mner_svg.network import interaction_graph

    class SwishGATConv(GATConv):
        def edge_update(self, alpha_j, alpha_i, edge_attr, index, ptr, dim_size):
            return softmax(F.silu(alpha_j + alpha_i), index, ptr, dim_size)

    torch.manual_seed(0)
    words, visual = _word_mask(workload), torch.ones(BATCH_SIZE, 50, dtype=bool, device=DEVICE)
    in_phrase, covered = (torch.rand(own.shape, device=DEVICE) < 0.5 for own in (words, visual))
    adjacency = interaction_graph(words, in_phrase, visual, covered)
    nodes = torch.randn(*adjacency.shape[:2], 768, device=DEVICE, requires_grad=True)
    layer, inputs = SwishAttention(768, 12), (nodes, adjacency)
    if peer:  # it gets no padding
        real = torch.cat([words, visual], 1)
        edges = torch.block_diag(
            *(own[kept][:, kept] for own, kept in zip(adjacency, real, strict=True))
        )
        layer = SwishGATConv(768, 64, heads=12, add_self_loops=False, bias=False)
        inputs = (nodes[real].detach().requires_grad_(), edges.nonzero().T)
    layer.to(DEVICE)

    def step():
        with autocast(DEVICE):
            states = layer(*inputs)
        states.sum().backward()

    return _timed(step, 5)
