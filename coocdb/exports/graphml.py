"""Writes a matrix or a network as GraphML: a node for each word, and an edge for each pair."""

from collections.abc import Iterable, Mapping
from itertools import starmap
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from scipy.sparse import csr_array, triu

from coocdb.exports.escaping import escape_words
from coocdb.exports.files import atomic_files
from coocdb.exports.lines import cell_lines
from coocdb.matrices.networks import Network
from coocdb.matrices.stream import MatrixStream

_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_OPENING = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
"""
# These give the kind of element that has each attribute, and the attribute's type.
_KEYS = {"label": ("node", "string"), "frequency": ("node", "long"), "weight": ("edge", "double")}
_NETWORK_KEYS = {
    "community": ("node", "int"),
    "x": ("node", "double"),
    "y": ("node", "double"),
    "count": ("edge", "double"),
    "measure": ("graph", "string"),
}


def write_graphml(stream: MatrixStream, path: Path) -> None:
    """Write a matrix as a graph. A symmetric one is undirected, and has each pair once."""
    csr = stream.joined()
    # A document's id may also be a word, so a prefix tells the two kinds of node apart.
    of_documents = stream.settings.get("rows") == "documents"
    row_prefix, column_prefix = ("document:", "word:") if of_documents else ("", "")
    undirected = not of_documents and stream.words == stream.contexts and _is_symmetric(csr)
    labels = list(dict.fromkeys(stream.words + stream.contexts))
    escaped = dict(zip(labels, escape_words(labels, _NOT_IN_XML, path), strict=True))
    sources = [quoteattr(row_prefix + escaped[word]) for word in stream.words]
    targets = [quoteattr(column_prefix + escaped[word]) for word in stream.contexts]
    nodes = {
        node: _data("label", escaped[label])
        for node, label in zip(sources + targets, stream.words + stream.contexts, strict=True)
    }
    if stream.frequencies is not None:
        for node, frequency in dict(zip(sources, stream.frequencies, strict=True)).items():
            nodes[node] += _data("frequency", frequency)
    edges = cell_lines(
        [triu(csr, format="csr") if undirected else csr],
        [f"<edge source={node} " for node in sources],
        [f'target={node}><data key="weight">' for node in targets],
        "</data></edge>\n",
    )
    _write(path, _KEYS, undirected, nodes, (lines for _, lines in edges))


def write_network(network: Network, path: Path) -> None:
    """Write a network as an undirected graph, weighted by the measure that ranked its edges."""
    nodes, edges, measure = network.nodes, network.edges, network.by
    words = nodes["word"].to_pylist()
    escaped = dict(zip(words, escape_words(words, _NOT_IN_XML, path), strict=True))
    node_xml = {}
    for node in nodes.to_pylist():
        label = escaped[node.pop("word")]
        node_xml[quoteattr(label)] = "".join(starmap(_data, {"label": label, **node}.items()))
    lines = [
        f"<edge source={quoteattr(escaped[edge['word']])} "
        f"target={quoteattr(escaped[edge['context']])}>"
        f"{_data('weight', edge[measure])}{_data('count', edge['count'])}</edge>\n"
        for edge in edges.to_pylist()
    ]
    lines.append(_data("measure", measure) + "\n")
    _write(path, _KEYS | _NETWORK_KEYS, True, node_xml, map(str.encode, lines))


def _write(
    path: Path,
    keys: Mapping[str, tuple[str, str]],
    undirected: bool,
    nodes: Mapping[str, str],
    edge_xml: Iterable[bytes | memoryview],
) -> None:
    """Write a GraphML file. `nodes` maps each quoted id to the XML inside its element."""
    declared = "".join(
        f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'
        for name, (owner, kind) in keys.items()
    )
    direction = "undirected" if undirected else "directed"
    with atomic_files(path) as (file,):
        file.write(f'{_OPENING}{declared}<graph edgedefault="{direction}">\n'.encode())
        file.writelines(f"<node id={node}>{data}</node>\n".encode() for node, data in nodes.items())
        file.writelines(edge_xml)
        file.write(b"</graph>\n</graphml>\n")


def _data(key: str, value: object) -> str:
    text = escape(str(value), {"\r": "&#13;"})
    return f'<data key="{key}">{text}</data>'


def _is_symmetric(csr: csr_array) -> bool:
    """Tell whether the matrix is symmetric, allowing for rounding errors."""
    mirror = csr.T.tocsr()
    return (
        np.array_equal(csr.indptr, mirror.indptr)
        and np.array_equal(csr.indices, mirror.indices)
        and np.allclose(csr.data, mirror.data, rtol=1e-9, atol=0)
    )
