// Every page works without this. It keeps a live page fresh, and a person's place after an action.

const main = document.querySelector("main");
const offline = document.querySelector(".offline");
const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const TIMEOUT_MS = 15_000;
let tag = "";
let sentAt = -Infinity;

function addLocalTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = `Your time: ${clock.format(new Date(time.dateTime))}`;
  }
}

// Changes only what differs, so focus, selection, scrolling and whatever was opened or typed stay.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }

  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  wanted.forEach((child, index) => {
    const twin = child.id && [...old.children].find((each) => each.id === child.id);
    while (twin && old.childNodes[index] !== twin && !old.childNodes[index].id) {
      old.childNodes[index].remove();
    }
    const here = old.childNodes[index] ?? null;
    if (twin && twin !== here) old.insertBefore(twin, here);
    if (twin) morph(twin, child);
    else if (here && !here.id && !child.id) morph(here, child);
    else old.insertBefore(child, here);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

async function refresh() {
  const headers = { "If-None-Match": tag, "X-Refresh": "1" };
  const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 401 || response.status === 404) return location.reload();
  if (response.status === 304) return;
  if (!response.ok) throw new Error(response.statusText);
  if (main.querySelector("#refused")) return location.reload();
  tag = response.headers.get("ETag") ?? "";
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  addLocalTimes(page);
  document.title = page.title;
  morph(main, page.querySelector("main"));
}

async function stayFresh() {
  while (Number(main.dataset.live)) {
    await new Promise((wake) => setTimeout(wake, main.dataset.live * 1000));
    if (document.hidden) continue;
    offline.hidden = await refresh().then(() => true, () => false);
  }
}

// A link may point into something that is folded away.
function reveal() {
  const target = location.hash && document.getElementById(decodeURIComponent(location.hash.slice(1)));
  for (let fold = target && target.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    fold.open = true;
  }
  if (target) target.scrollIntoView();
}

// A double click sends a form once. The page that follows is scrolled as this one was.
function onSubmit(event) {
  if (event.target.method !== "post") return;
  if (performance.now() - sentAt < TIMEOUT_MS) return event.preventDefault();
  sentAt = performance.now();
  sessionStorage.setItem("place", JSON.stringify([location.pathname, scrollY]));
}

function returnToPlace() {
  const [path, top] = JSON.parse(sessionStorage.getItem("place") ?? "[]");
  sessionStorage.removeItem("place");
  if (path === location.pathname) scrollTo(0, top);
}

function onClick({ target }) {
  const button = target.closest("button");
  if (!button) return;
  if ("closes" in button.dataset) button.parentElement.remove();
  if ("copies" in button.dataset) {
    getSelection().selectAllChildren(button.previousElementSibling);
    navigator.clipboard?.writeText(getSelection().toString()).then(() => (button.textContent = "Copied"));
  }
  if (button.hasAttribute("commandfor") && !("commandForElement" in button)) {
    const dialog = document.getElementById(button.getAttribute("commandfor"));
    dialog.open ? dialog.close() : dialog.showModal();
  }
}

// Going back, a browser would show the filters as they were last edited, beside the earlier rows.
function onShow({ persisted }) {
  sentAt = -Infinity;
  if (persisted) for (const form of document.forms) form.reset();
}

addLocalTimes(document);
reveal();
returnToPlace();
addEventListener("hashchange", reveal);
addEventListener("submit", onSubmit);
addEventListener("click", onClick);
addEventListener("pageshow", onShow);
stayFresh();
