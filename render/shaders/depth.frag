#version 330 core
// Depth goes to a float colour target. The z-buffer, which is coarse and not linear, only sorts.

in float depth;
out float colour;

void main() {
    colour = depth;
}
