// A tar as a Blob that only points to its files, so that none is read before it is sent.

const BLOCK = 512;
const encoder = new TextEncoder();

/** @type {(entries: {path: string, file: File}[]) => Blob} */
export function tarOf(entries) {
  const parts = entries.flatMap(({ path, file }) => {
    // A pax header carries a path of any length and script, and any size.
    const extra = encoder.encode(record("path", path) + record("size", file.size));
    const size = file.size < 8 ** 11 ? file.size : 0;
    return [header("x", extra.length), extra, padding(extra.length), header("0", size), file, padding(file.size)];
  });
  return new Blob([...parts, new Uint8Array(2 * BLOCK)]);
}

/** A pax record starts with its own length in bytes, that number included. */
function record(key, value) {
  const rest = ` ${key}=${value}\n`;
  const bytes = encoder.encode(rest).length;
  return `${bytes + String(bytes + String(bytes).length).length}${rest}`;
}

function header(type, size) {
  const block = new Uint8Array(BLOCK);
  const put = (offset, text) => block.set(encoder.encode(text), offset);
  const octal = (value, width) => value.toString(8).padStart(width, "0");
  put(0, "file");
  put(100, octal(0o644, 7));
  put(124, octal(size, 11));
  put(148, " ".repeat(8));
  put(156, type);
  put(257, "ustar\u000000");
  put(148, `${octal(block.reduce((sum, byte) => sum + byte, 0), 6)}\0`);
  return block;
}

function padding(size) {
  return new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK);
}
