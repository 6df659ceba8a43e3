from dataclasses import dataclass

from roadstead.plugins import Filter, Reads, Scorer


class TeamNodes(Filter):
    """A node with a `team` label takes only that team's pods."""

    def filter_node(self, pod, node):
        if node.labels.get("team") not in (None, pod.labels.get("team")):
            return "node(s) belonged to another team"
        return None


class CheapNodes(Scorer):
    """The lower a node's price, the better."""

    reads = Reads.NODE
    raw = True

    @dataclass
    class Args:
        label: str = "cents-per-hour"

    def prepare(self, pod):
        return self.args.label

    def score(self, label, nodes):
        return -nodes.column(label, lambda node: int(node.labels.get(label, 0)))
