// What the page keeps: its view for as long as the tab is open, and a reviewer's decisions for good.

// A browser that is set to keep no site data throws at the mere name of a storage.
function open(name) {
  try {
    return window[name];
  } catch {
    return null;
  }
}

const session = open("sessionStorage");
export const lasting = open("localStorage");

const keyOf = (name) => `angiolift ${name} ${location.pathname}`;
export const recall = (name) => JSON.parse(session?.getItem(keyOf(name)) ?? null);
export const remember = (name, value) => session?.setItem(keyOf(name), JSON.stringify(value));
