// Masks, which come as 1-bit PNGs in data URLs.

const KEPT = 200;
const images = new Map();

/** A mask as an image, white on black. */
export function decoded(mask) {
  if (!images.has(mask)) {
    const image = Object.assign(new Image(), { src: mask });
    images.set(mask, new Promise((resolve) => (image.onload = () => resolve(image))));
    if (images.size > KEPT) images.delete(images.keys().next().value);
  }
  return images.get(mask);
}

export async function covers(mask, [x, y]) {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.drawImage(await decoded(mask), -x, -y);
  return pen.getImageData(0, 0, 1, 1).data[0] > 127;
}
