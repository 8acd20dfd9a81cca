import { render } from 'preact';
import { App } from './app.tsx';
import { follow, keepToken } from './connection.ts';
import { Model } from './model.ts';
import css from './page.css';

const model = new Model();
let drawing = false;

function draw(): void {
  drawing = false;
  render(<App model={model} hash={location.hash} onToken={open} />, document.body);
}

function drawSoon(): void {
  if (!drawing) requestAnimationFrame(draw);
  drawing = true;
}

function open(token: string): void {
  keepToken(token);
  if (!model.needsToken) return;
  Object.assign(model, { needsToken: false, stale: undefined });
  void follow(model, drawSoon);
}

/** The token leaves the address bar at once, so that it is not passed on with a link. */
function takeToken(): void {
  const [, token] = /^#token=(.*)/.exec(location.hash) ?? [];
  if (token === undefined) return;
  history.replaceState(null, '', '#/');
  open(token);
}

const sheet = new CSSStyleSheet();
sheet.replaceSync(css);
document.adoptedStyleSheets = [sheet];

addEventListener('hashchange', () => {
  takeToken();
  draw();
  document.querySelector('h1')?.focus();
});

takeToken();
draw();
void follow(model, drawSoon);
