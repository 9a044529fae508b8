// Files on the ComfyUI server.
import { api } from "../../scripts/api.js";

export const address = (filename, place = { type: "temp" }) =>
  api.apiURL(`/view?${new URLSearchParams({ filename, ...place })}`);

// A file that a node published, or null once it is gone, as after a restart.
export async function published(filename) {
  const response = await fetch(address(filename)).catch(() => null);
  return response?.ok ? response.blob() : null;
}

// One byte for each pixel of a published grey picture, or null.
export async function greyMap(filename) {
  const file = await published(filename);
  if (!file) return null;
  const picture = await createImageBitmap(file);
  const { width, height } = picture;
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(picture, 0, 0);
  const { data } = context.getImageData(0, 0, width, height);
  return { width, height, values: new Uint8Array(width * height).map((_, index) => data[4 * index]) };
}

// Returns the file's path below the input folder. ComfyUI renames it if another file has its name.
export async function upload(file, subfolder) {
  const body = new FormData();
  body.append("image", file);
  body.append("subfolder", subfolder);
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!response.ok) throw new Error(`${file.name} could not be uploaded: ${response.status} ${response.statusText}.`);
  return `${subfolder}/${(await response.json()).name}`;
}
