// Scenes outlive the tab in the browser's IndexedDB, with their scans, for as long as they hold an
// object. Each catalogue has its own database, and tabs tell each other what they have stored.

import { act, edit, set, state } from "./state.js";

const STORES = ["sources", "scenes"]; // apart, because a source is large and is written once

let database, tabs;
const stored = new WeakMap(); // each room's objects, as they were last written or read

const result = (request) => new Promise((resolve, reject) => {
  request.onsuccess = request.oncomplete = () => resolve(request.result);
  request.onerror = request.onabort = () => reject(request.error);
});

/** The room under a key. A new one is empty. */
export function roomAt(key) {
  if (!state.rooms.has(key)) {
    const room = { key, objects: [], selection: null, past: [], future: [] };
    state.rooms.set(key, room);
    stored.set(room, room.objects);
  }
  return state.rooms.get(key);
}

/** Read all stored rooms, and return the one that this tab had open, or else the latest. */
export async function restore(catalogue) {
  const request = indexedDB.open(catalogue);
  request.onupgradeneeded = () => STORES.forEach((name) => request.result.createObjectStore(name));
  database = await result(request);
  tabs = new BroadcastChannel(catalogue);
  tabs.onmessage = ({ data: key }) => act(() => read(key));
  await Promise.all((await result(database.transaction("scenes").objectStore("scenes").getAllKeys())).map(read));
  const [latest] = [...state.rooms.values()].sort((a, b) => b.changed - a.changed);
  return state.rooms.get(sessionStorage.getItem("room") ?? latest?.key);
}

/** Store every scene that has changed. */
export function save() {
  for (const room of state.rooms.values()) {
    if (stored.get(room) === room.objects) continue;
    const { objects } = room;
    stored.set(room, objects);
    state.unsaved.add(room);
    write(room).then(
      () => room.objects === objects && state.unsaved.delete(room),
      () => set({ warnings: ["The browser cannot store this scene. Download it before you leave."] }),
    );
  }
  if (database && state.room) sessionStorage.setItem("room", state.room.key);
}

async function read(key) {
  const transaction = database.transaction(STORES);
  const [source, scene] = await Promise.all(STORES.map((name) => result(transaction.objectStore(name).get(key))));
  const room = roomAt(key), { objects = [], frame, changed } = scene ?? {};
  if (room.source) edit(room, { objects, selection: null });
  else Object.assign(room, { source, frame, objects, changed });
  stored.set(room, objects);
}

async function write({ key, source, frame, objects }) {
  const transaction = database.transaction(STORES, "readwrite");
  const [sources, scenes] = STORES.map((name) => transaction.objectStore(name));
  if (objects.length) {
    scenes.put({ frame, objects, changed: Date.now() }, key);
    sources.count(key).onsuccess = ({ target }) => target.result || sources.put(source, key);
  } else {
    for (const store of [sources, scenes]) store.delete(key);
  }
  await result(transaction);
  tabs.postMessage(key);
}
