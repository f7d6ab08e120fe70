Bej
locationdj
offset1j
length2p