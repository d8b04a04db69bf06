"""Poses, cameras, planes, voxels, normals and meshes. It knows arrays alone."""
