// @ts-check
// Keeps the page as the server would draw it now, and sends the forms of deeds. It also carries the secret from page to page.

const content = /** @type {HTMLElement} */ (document.getElementById("content"));
const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
const said = /** @type {HTMLElement} */ (document.getElementById("said"));
let knownTag = "";
let lastRequest = 0;

/**
 * An address of this server's, with the secret that this browser has.
 * @param {string} address
 */
function withSecret(address) {
  const whole = new URL(address);
  whole.searchParams.set("secret", localStorage.getItem("secret") ?? "");
  return whole;
}

/**
 * Moves the secret from the address into this origin's storage. A cookie would go to other ports too. So a link or a
 * reload comes without it, is refused, and is followed again with it.
 */
function takeSecret() {
  const address = new URL(location.href);
  const secret = address.searchParams.get("secret");
  if (document.getElementById("locked")) {
    if (secret === null && localStorage.getItem("secret")) location.replace(withSecret(location.href));
  } else if (secret) {
    localStorage.setItem("secret", secret);
    address.searchParams.delete("secret");
    history.replaceState(null, "", address);
  }
  document.body.classList.toggle("has-secret", localStorage.getItem("secret") !== null);
}

/**
 * Spares a plain click on a link that refusal.
 * @param {MouseEvent} event
 */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!link || !isPlain || link.origin !== location.origin || link.getAttribute("href")?.startsWith("#")) return;
  event.preventDefault();
  location.assign(withSecret(link.href));
}

function authorization() {
  return { Authorization: `Bearer ${localStorage.getItem("secret")}` };
}

/** @param {Node} node */
function kindOf(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/**
 * Changes only what differs, so that focus, selection, scrolling and what is unfolded stay.
 * @param {Node} shown
 * @param {Node} fresh
 */
function morph(shown, fresh) {
  // A form keeps what is typed in it, and an approval the tree that was first shown.
  if (shown instanceof HTMLFormElement || shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open") continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.childNodes].map(kindOf));
  for (const child of [...shown.childNodes]) if (!wanted.has(kindOf(child))) child.remove();
  let place = shown.firstChild;
  for (const child of [...fresh.childNodes]) {
    let match = place;
    while (match && kindOf(match) !== kindOf(child)) match = match.nextSibling;
    if (match === place) place = place?.nextSibling ?? null;
    if (match) morph(match, child);
    if (!match || match.nextSibling !== place) shown.insertBefore(match ?? child, place);
  }
  while (place) {
    const surplus = place;
    place = place.nextSibling;
    surplus.remove();
  }
}

async function refresh() {
  const request = ++lastRequest;
  try {
    const response = await fetch(location.href, { headers: { ...authorization(), "If-None-Match": knownTag } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("content");
    // A passing fault must not take the forms away.
    const isFault = response.status === 403 || response.status > 404;
    offline.hidden = !isFault;
    if (isFault || !fresh || request !== lastRequest) return;
    knownTag = response.headers.get("ETag") ?? "";
    document.title = page.title;
    morph(content, fresh);
  } catch {
    offline.hidden = false;
  }
}

async function keepFresh() {
  const began = performance.now();
  await refresh();
  // A page that is slow to make, or out of sight, is asked for less often.
  const pause = Math.max(1000 * Number(content.dataset.refresh), 4 * (performance.now() - began));
  setTimeout(keepFresh, document.hidden ? Math.max(pause, 15000) : pause);
}

/**
 * @param {HTMLFormElement} form
 * @returns {Promise<{ok: boolean, message?: string, error?: string, code?: string, hints?: string[]}>}
 */
async function send(form) {
  const headers = { ...authorization(), "Content-Type": "application/json" };
  const body = JSON.stringify(Object.fromEntries(new FormData(form)));
  try {
    return await (await fetch(form.action, { method: "POST", headers, body })).json();
  } catch {
    return { ok: false, error: "lyx ui has not answered.", hints: ["see whether it was done: lyx status"] };
  }
}

/** @param {SubmitEvent} event */
async function act(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const reply = await send(form);
  form.ariaBusy = null;
  said.className = reply.ok ? "good" : "bad";
  said.textContent = reply.message ?? [reply.error, ...(reply.hints ?? [])].join("\n");
  // The next approval is of the tree that is shown by then. Typed words stay until they are taken.
  if (reply.ok || !form.querySelector("textarea")) form.remove();
  knownTag = "";
  await refresh();
  // The keyboard goes on from here, and not from a button that a second press would push.
  if (document.activeElement === document.body) document.getElementById("deeds")?.focus({ preventScroll: true });
}

takeSecret();
document.addEventListener("click", followLink);
document.addEventListener("submit", act);
document.addEventListener("visibilitychange", refresh);
document.addEventListener("keydown", (event) => event.key === "Escape" && said.replaceChildren());
said.addEventListener("click", () => getSelection()?.isCollapsed && said.replaceChildren());
if (!document.getElementById("locked")) setTimeout(keepFresh, 1000);
