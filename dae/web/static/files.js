// What the user chooses or drops, as a list of {path, content}.

const PHOTO = /\/.*\.jpe?g$|[/.](colou?r|rgb)[/.]/i; // in a folder, where they outweigh the depth
const HIDDEN = /\/\./;

/** The files of an <input>. It must be read at once, since the input is then emptied. */
export const chosenFiles = (input) => [...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));

/** The files of a drop, with all that its folders hold. It must be called during the event. */
export async function droppedFiles({ items }) {
  const found = [...items].filter(({ kind }) => kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry(), file = item.getAsFile();
    return entry?.isDirectory ? filesUnder(entry) : { path: file.name, file };
  });
  return (await Promise.all(found)).flat();
}

async function filesUnder(entry) {
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) }];
  const reader = entry.createReader(), found = [];
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length; ) {
    found.push(...(await Promise.all(batch.map(filesUnder))));
  }
  return found.flat();
}

/** Copies of the files. A browser refuses to read a file again once it has changed on disk. */
export async function copied(files, { max_scan_bytes, max_scan_files }) {
  const wanted = files.filter(({ path }) => !PHOTO.test(path) && !HIDDEN.test(path));
  if (!wanted.length) throw new Error("This folder holds no depth image, point cloud or walk.");
  const [name] = wanted[0].path.split("/");
  if (wanted.reduce((sum, { file }) => sum + file.size, 0) > max_scan_bytes || wanted.length > max_scan_files) {
    const limit = `${max_scan_bytes / 2 ** 20} MiB and ${max_scan_files} files`;
    throw new Error(`${name}: is past the page's limit of ${limit}. Give it to dae scene.`);
  }
  const copies = [];
  for (const { path, file } of wanted) {
    const bytes = await file.arrayBuffer().catch(() => {
      throw new Error(`${path}: cannot be read. If it has just changed, open it again.`);
    });
    copies.push({ path, content: new Blob([bytes]) });
  }
  return copies;
}

/** Offer a blob as a download. */
export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
