// Names come from someone's data, so they reach the page as text nodes and never as markup.

const PAUSE_MS = 120; // After a keystroke or a slider's step, before the server is asked.
const SHOWN_MATCHES = 6;
const SHOWN_PATHS = 2;

const byId = (id) => document.getElementById(id);
const state = { token: "", completes: false, picked: [] };

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

async function request(path, body) {
  const headers = state.token ? { Authorization: `Bearer ${state.token}` } : {};
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(path, { headers, ...options });
  const reply = await response.json();
  if (response.status === 401) byId("token-form").hidden = false;
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

function tell(text, isFault = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("fault", isFault);
}

// Gives a function that asks after a pause, and shows only the reply to its latest call.
function latestOnly(ask, show, fail) {
  let calls = 0;
  return async () => {
    const call = ++calls;
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    try {
      const reply = call === calls && (await ask());
      if (call === calls) show(reply);
    } catch (error) {
      if (call === calls) fail(error);
    }
  };
}

function chip(text, label, onClick) {
  const button = element("button", "", text);
  button.type = "button";
  button.setAttribute("aria-label", label);
  button.addEventListener("click", onClick);
  return element("li", "", button);
}

function setPicked(picked) {
  state.picked = picked;
  const remove = (one) => () => {
    setPicked(picked.filter((other) => other !== one));
    (byId("picked").querySelector("button") ?? byId("search")).focus();
  };
  byId("picked").replaceChildren(...picked.map((one) => chip(one.name, `Remove ${one.name}`, remove(one))));
  refresh();
}

function pick(match) {
  const others = state.completes ? [] : state.picked.filter((one) => one.id !== match.id);
  setPicked([...others, match]);
}

const findMatches = () => request(`search?words=${encodeURIComponent(byId("search").value)}`);

const search = latestOnly(
  findMatches,
  ({ matches }) => {
    const shown = matches.slice(0, SHOWN_MATCHES);
    byId("matches").replaceChildren(...shown.map((one) => chip(one.name, `Pick ${one.name}`, () => pick(one))));
  },
  (error) => tell(error.message, true),
);

async function pickFirstMatch() {
  const { matches } = await findMatches();
  if (matches.length) pick(matches[0]);
  byId("search").select();
}

function askForAnswers() {
  const where = byId("where").value.split(";").map((part) => part.trim()).filter(Boolean);
  const ids = state.picked.map((one) => one.id);
  if (state.completes) {
    const fact = { [byId("end").value]: ids[0], relation: byId("relation").value };
    return ids.length ? request("complete", { ...fact, where, explain: true }) : null;
  }
  return request("recommend", {
    user: byId("user").value.trim() || null,
    history: ids,
    diversity: byId("diversity").valueAsNumber,
    novelty: byId("novelty").valueAsNumber,
    new_only: byId("new-only").checked,
    where,
    explain: true,
  });
}

function nodeOf(key, names, head) {
  const kind = key.slice(0, key.indexOf(":"));
  const person = key === head ? "this user" : "someone";
  return element("span", `node ${kind}`, kind === "user" ? person : (names[key] ?? key.slice(kind.length + 1)));
}

// A step points the way its input row does, so it may be walked from either end.
function drawPath(steps, names, head) {
  const stops = [element("span", "step", nodeOf(head, names, head))];
  let at = head;
  for (const [start, relation, end] of steps) {
    const isForward = start === at;
    at = isForward ? end : start;
    const edge = element("span", `edge ${isForward ? "forward" : "backward"}`, relation);
    stops.push(element("span", "step", edge, nodeOf(at, names, head)));
  }
  return element("div", "path", ...stops);
}

function drawAnswer(row, names) {
  const head = state.completes ? `entity:${row.head === "?" ? row.tail : row.head}` : `user:${row.user}`;
  const title = element("h3", "", `${row.rank}. ${row.name || (row.item ?? row.answer)}`);
  const paths = row.paths.slice(0, SHOWN_PATHS).map((steps) => drawPath(steps, names, head));
  return element("li", "panel", title, element("p", "reason", row.reason), ...paths);
}

function showAnswers(rows, text, isFault) {
  byId("answers").replaceChildren(...rows);
  byId("answers").setAttribute("aria-busy", "false");
  tell(text, isFault);
}

const answer = latestOnly(
  askForAnswers,
  (reply) => {
    if (!reply) return showAnswers([], "Pick an entity to ask about.");
    const rows = reply.answers.map((row) => drawAnswer(row, reply.names));
    showAnswers(rows, [rows.length ? `The best ${rows.length}.` : "Nothing qualifies.", ...reply.notes].join(" "));
  },
  (error) => showAnswers([], error.message, true),
);

function refresh() {
  for (const output of document.querySelectorAll("output")) output.value = byId(output.htmlFor.value).value;
  byId("answers").setAttribute("aria-busy", "true");
  answer();
}

async function start() {
  const about = await request("about");
  state.completes = about.task === "complete";
  byId("size").textContent = about.size;
  byId("token-form").hidden = true;
  byId("question").hidden = false;
  byId("for-facts").hidden = !state.completes;
  byId("for-items").hidden = state.completes;
  byId("new-only-label").hidden = !about.repeats;
  if (state.completes) {
    byId("search-label").textContent = "Search the entities";
    byId("picked-title").textContent = "Picked";
    byId("where").placeholder = "relation=entity";
    byId("relation").replaceChildren(...about.relations.map((name) => new Option(name, name)));
  }
  search();
  refresh();
}

const tellFault = (error) => tell(error.message, true);

byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", (event) => event.key === "Enter" && pickFirstMatch().catch(tellFault));
for (const id of ["diversity", "novelty"]) byId(id).addEventListener("input", refresh);
for (const id of ["user", "where", "new-only", "relation", "end"]) byId(id).addEventListener("change", refresh);
byId("question").addEventListener("submit", (event) => event.preventDefault());
byId("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  state.token = byId("token").value.trim();
  start().catch(tellFault);
});
start().catch(tellFault);
