// Every row is in the page already. Filtering and paging only choose which of them are displayed.
const PAGE_SIZE = Number(document.body.dataset.pageSize);
const LARGEST_OPEN_TREE = Number(document.body.dataset.largestOpenTree);
const filters = document.getElementById("filters");

function nameOf(element) {
  return element.querySelector("b").textContent.toLowerCase();
}

function rowOf(element, source) {
  const { namespace, copier, states } = element.dataset;
  return { element, namespace, copier, states: states.split(" "), names: `${nameOf(element)} ${source}` };
}

function chosenFilter() {
  const [namespace, state, copier, name] = ["namespace", "state", "copier", "name"].map((id) => document.getElementById(id).value);
  const text = name.trim().toLowerCase();
  return (row) =>
    (!namespace || row.namespace === namespace) &&
    (!state || row.states.includes(state)) &&
    (!copier || row.copier === copier) &&
    row.names.includes(text);
}

// Displays the copies that match, and dimmed those on the way to them. Returns whether any matches.
function filterTree({ element, rows }, matches) {
  const leading = new Set();
  let displayed = 0;
  for (const row of rows.toReversed()) {
    const isMatch = matches(row);
    const isDisplayed = isMatch || leading.has(row.element);
    row.element.classList.toggle("off", !isDisplayed);
    row.element.classList.toggle("on-the-way", !isMatch);
    if (isDisplayed) {
      leading.add(row.element.parentElement.parentElement);
      displayed += 1;
    }
  }
  element.open = displayed <= LARGEST_OPEN_TREE;
  return displayed > 0;
}

// Returns the function that applies a filter to the section.
function paged(section, items, passes) {
  const more = section.querySelector("button");
  let passing = [];
  let limit = 0;
  function display() {
    const displayed = new Set(passing.slice(0, limit));
    for (const item of items) {
      item.element.classList.toggle("off", !displayed.has(item));
    }
    more.classList.toggle("off", passing.length <= limit);
    const shown = passing.length > limit ? `the first ${limit} of ` : "";
    const filtered = passing.length < items.length ? ` that match, out of ${items.length}` : "";
    section.querySelector("output").value = `${shown}${passing.length}${filtered}`;
  }
  more.addEventListener("click", () => {
    limit *= 2;
    display();
  });
  return (matches) => {
    passing = items.filter((item) => passes(item, matches));
    limit = PAGE_SIZE;
    display();
  };
}

function attention(section) {
  const rows = Array.from(section.querySelectorAll("tbody tr"), (row) => rowOf(row, row.cells[3].textContent.toLowerCase()));
  return paged(section, rows, (row, matches) => matches(row));
}

function sources(section) {
  const treeOf = (element) => {
    const source = nameOf(element);
    return { element, rows: Array.from(element.querySelectorAll("li"), (row) => rowOf(row, source)) };
  };
  return paged(section, Array.from(section.querySelectorAll("details"), treeOf), filterTree);
}

const sections = Object.entries({ attention, sources }).flatMap(([id, setUp]) => {
  const section = document.getElementById(id);
  return section ? [setUp(section)] : [];
});

function refresh() {
  const matches = chosenFilter();
  for (const apply of sections) {
    apply(matches);
  }
}

for (const select of filters.querySelectorAll("select")) {
  select.addEventListener("change", refresh);
}
filters.querySelector("input").addEventListener("input", refresh);
refresh();
