"""Everything that touches MPI: meshes, the transport, and the record of what it did."""
