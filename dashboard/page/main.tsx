import { render } from 'preact';
import { App } from './app.tsx';
import { follow } from './connection.ts';
import { Model } from './model.ts';
import css from './page.css';
import { partsOf } from './routes.ts';
import { offerToken } from './token.ts';

const model = new Model();

function draw(): void {
  render(<App model={model} hash={location.hash} onToken={unlock} />, document.body);
}

/** Without a token, the one that another tab has stored is tried. */
function unlock(token?: string): void {
  offerToken(token);
  model.lock = undefined;
}

/** The token leaves the address bar at once, so that it is not passed on with a link. */
function takeToken(): void {
  const [, token] = /^#token=(.*)/.exec(location.hash) ?? [];
  if (token === undefined) return;
  history.replaceState(null, '', '#/');
  unlock(token);
}

const sheet = new CSSStyleSheet();
sheet.replaceSync(css);
document.adoptedStyleSheets = [sheet];

addEventListener('storage', () => unlock());
addEventListener('hashchange', ({ oldURL }) => {
  takeToken();
  draw();
  // A change of filter stays on the page, and leaves the focus where it is.
  if (partsOf(new URL(oldURL).hash).join() !== partsOf(location.hash).join())
    document.querySelector('h1')?.focus();
});

takeToken();
draw();
void follow(model, draw);
