#version 330 core
// One instance is one view. Views lie one after another in an atlas that is one view wide, so the
// atlas reads back as an (N, H, W) array.

uniform vec2 size;    // of one view, in pixels
uniform float views;  // in the atlas
uniform float near;

in vec3 position;
in vec4 to_u, to_v, to_z;  // this view's matrix, by rows: a vertex goes to (u·z, v·z, z)

out float depth;

void main() {
    vec4 vertex = vec4(position, 1.0);
    float z = dot(to_z, vertex);
    // 0 to z across the view. Our pixel centres are whole numbers, and OpenGL's are halves.
    vec2 place = (vec2(dot(to_u, vertex), dot(to_v, vertex)) + 0.5 * z) / size;
    // Cut faces at the view's first and last row, or they would spill into its neighbours.
    gl_ClipDistance[0] = place.y;
    gl_ClipDistance[1] = z - place.y;
    place.y = (place.y + float(gl_InstanceID) * z) / views;
    gl_Position = vec4(2.0 * place - z, z - 2.0 * near, z);  // the far plane is at infinity
    depth = z;
}
