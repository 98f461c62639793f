"""The things that gpuprov manages, each in a folder of its own, and what they are made of."""

from gpuprov.resources.base import Change, Resource
from gpuprov.resources.node import Node, NodeView
from gpuprov.resources.remedy import Remedy, Subject, remedies

__all__ = ["Change", "Node", "NodeView", "Remedy", "Resource", "Subject", "remedies"]
