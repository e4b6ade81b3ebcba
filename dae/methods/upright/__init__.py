"""The method that format 1 saved under the name `dae`. It answers queries and indexes meshes."""
