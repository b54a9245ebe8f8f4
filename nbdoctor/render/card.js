/* The card's click handler: `this` is the card. It runs as an attribute, so every statement needs its semicolon. */
const button = event.target.closest('.nbd-insert, .nbd-copy');
if (!button) return;
event.stopPropagation(); /* or JupyterLab would also follow the button's own link */
if (event.detail > 1) return; /* the second half of a double click */

const group = button.parentElement;
const [, insertLink, fillLink] = group.children;
const code = JSON.parse(fillLink.dataset.commandlinkerArgs).args.text;
const say = (text) => { group.querySelector('.nbd-status').textContent = text; };
const within = (milliseconds, act) => Promise.race([
  Promise.resolve().then(act),
  new Promise((_, reject) => setTimeout(reject, milliseconds)),
]);

function copy() {
  return within(1000, () => navigator.clipboard.writeText(code)).then(
    () => say('Copied: paste it into a new cell.'),
    () => {
      const cell = group.closest('.nbd-fix').querySelector('.nbd-cell');
      cell.open = true;
      getSelection().selectAllChildren(cell.querySelector('pre'));
      say('Copy the selected code, or run %nbdoctor fix ' + group.dataset.number);
    },
  );
}

function inColab(colab) {
  return within(3000, () => colab.notebook.addCell(code, 'code')).catch(() => copy().then(
    /* Nothing tells whether the scratch cell opened, so the code is copied first. */
    () => colab.kernel.invokeFunction('nbdoctor.scratch_cell', [code], {}),
  ).catch(() => {}));
}

function inClassic(notebook) {
  const index = notebook.get_cells().findIndex((cell) => cell.element[0].contains(button));
  notebook.insert_cell_below('code', index).set_text(code);
}

/* In two steps, because a windowed notebook builds the new cell's editor later. */
function inLab(panel) {
  const own = button.closest('.jp-Cell');
  const before = new Set(panel.querySelectorAll('.jp-Cell'));
  let tries = 0;
  button.focus(); /* it makes this cell the active one */
  insertLink.click();
  const timer = setInterval(() => {
    const isNew = (cell) => cell && !before.has(cell);
    const cell = [own.nextElementSibling, panel.querySelector('.jp-CodeCell.jp-mod-active')].find(isNew);
    const editor = cell?.querySelector('.cm-content, .CodeMirror textarea');
    editor?.focus(); /* the user may have clicked elsewhere meanwhile, if only by a double click */
    const isReady = editor && cell.matches('.jp-mod-active');
    if (isReady || ++tries > 100) clearInterval(timer);
    if (isReady) fillLink.click(); else if (tries > 100) copy();
  }, 30);
}

const panel = button.closest('.jp-NotebookPanel');
if (button.matches('.nbd-copy')) copy();
else if (window.google?.colab) inColab(google.colab);
else if (window.Jupyter?.notebook?.insert_cell_below) inClassic(Jupyter.notebook);
else if (panel) inLab(panel);
else copy();
