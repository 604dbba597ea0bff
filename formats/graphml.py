"""Writer for GraphML."""

import io
import re

import networkx as nx

# Matches the characters that XML 1.0 cannot represent, not even as character references.
_INVALID_XML_PATTERN = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def serialize_graphml(graph: nx.DiGraph) -> bytes:
    """Return the UTF-8 content of a GraphML file.

    Args:
        graph: A graph whose attributes are strings or numbers. Characters that are invalid in XML become U+FFFD.
    """
    buffer = io.BytesIO()
    nx.write_graphml_xml(graph, buffer)
    document = buffer.getvalue().decode()
    return _INVALID_XML_PATTERN.sub("\N{REPLACEMENT CHARACTER}", document).encode()
