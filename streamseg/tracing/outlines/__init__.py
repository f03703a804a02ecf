"""The outlines of one tile. An *arc* runs between two classes, from node to node or seam."""
