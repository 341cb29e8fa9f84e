"""Labels painted on a scan's three MIPs: the pictures to paint, and the 3D label that is made of them."""
