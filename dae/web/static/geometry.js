// Vectors as arrays of three, and posed models, in scene coordinates: metres, with y up.

export const plus = (a, b, times = 1) => a.map((value, i) => value + times * b[i]);
export const minus = (a, b) => plus(a, b, -1);
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const length = (a) => Math.hypot(...a);
const cross = ([a, b, c], [x, y, z]) => [b * z - c * y, c * x - a * z, a * y - b * x];

/** [x, y, z, x, y, z, …] as [[x, y, z], …]. */
export const triples = (values) =>
  Array.from({ length: values.length / 3 }, (_, i) => values.slice(3 * i, 3 * i + 3));

/** Where a match puts a vertex of its model's shape. */
export const posed = ({ position, axes }, vertex) =>
  axes.reduce((sum, axis, i) => plus(sum, axis, vertex[i]), position);

/** The middle of a match's box. */
export const middle = ({ position, axes: [, up], dimensions: [, height] }) =>
  plus(position, up, height / 2 / length(up));

/** Whether a match's box holds a point. */
export function holds(match, point) {
  const offset = minus(point, middle(match));
  return match.axes.every((axis, i) => Math.abs(dot(offset, axis)) <= (length(axis) * match.dimensions[i]) / 2);
}

/** The t at which origin + t direction meets a triangle, by Cramer's rule, or else Infinity. */
export function meeting({ origin, direction }, [a, b, c]) {
  const ab = minus(b, a), ac = minus(c, a), offset = minus(origin, a);
  const p = cross(direction, ac), q = cross(offset, ab), determinant = dot(ab, p);
  const u = dot(offset, p) / determinant, v = dot(direction, q) / determinant, t = dot(ac, q) / determinant;
  return u >= 0 && v >= 0 && u + v <= 1 && t > 0 ? t : Infinity;
}
