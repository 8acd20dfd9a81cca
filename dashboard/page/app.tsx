import type { VNode } from 'preact';
import type { Model } from './model.ts';
import { links, partsOf } from './routes.ts';
import { moment } from './time.ts';
import { forgetToken } from './token.ts';
import { Cluster } from './views/cluster.tsx';
import { Clusters } from './views/clusters.tsx';
import { Fleets } from './views/fleets.tsx';
import { History } from './views/history.tsx';
import { Roll } from './views/roll.tsx';
import { Prose } from './words.tsx';

interface Props {
  model: Model;
  hash: string;
  onToken: (token: string) => void;
}

const sections = { Clusters: links.clusters, History: links.history, 'Fleet rolls': links.fleets };

function TokenForm({ model, onToken }: Omit<Props, 'hash'>): VNode {
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const form = event.target as HTMLFormElement;
    onToken(String(new FormData(form).get('token')).trim());
    form.reset();
  }
  return (
    <form onSubmit={submit}>
      {model.lock === 'refused' && (
        <p role="alert" class="problem">
          The token is wrong. <code>baton dashboard</code> makes a new one each time it starts.
        </p>
      )}
      <p>
        Open the address that <code>baton dashboard</code> printed, or give the token here.
      </p>
      <label>
        Token <input name="token" type="password" autocomplete="off" required />
      </label>{' '}
      <button type="submit">Open</button>
    </form>
  );
}

function viewOf({ model, hash, onToken }: Props): {
  title: string;
  section?: keyof typeof sections;
  view: VNode;
} {
  if (model.lock) return { title: 'A token is needed', view: <TokenForm model={model} onToken={onToken} /> };
  const [first, cluster, id] = partsOf(hash);
  if (first === 'history') return { title: 'History', section: 'History', view: <History model={model} /> };
  if (first === 'fleets')
    return { title: 'Fleet rolls', section: 'Fleet rolls', view: <Fleets model={model} /> };
  if (cluster && id)
    return { title: `Operation ${id}`, view: <Roll key={hash} model={model} cluster={cluster} id={id} /> };
  if (cluster) return { title: cluster, view: <Cluster model={model} name={cluster} /> };
  return { title: 'Clusters', section: 'Clusters', view: <Clusters model={model} /> };
}

export function App(props: Props): VNode {
  const { title, section, view } = viewOf(props);
  const { lock, clusters } = props.model;
  const outage = lock ? undefined : props.model.outage;
  document.title = `${outage ? '(no feed) ' : ''}${title} · Baton`;
  return (
    <>
      <header>
        <strong>Baton</strong>
        <nav>
          {Object.entries(sections).map(([name, href]) => (
            <a key={name} href={href} aria-current={name === section ? 'page' : undefined}>
              {name}
            </a>
          ))}
        </nav>
        {!lock && (
          <button type="button" class="forget" onClick={forgetToken}>
            Forget the token
          </button>
        )}
      </header>
      <main>
        {outage && (
          <p role="alert" class="problem lost">
            The feed is lost: <Prose text={outage.why} />.{' '}
            {clusters && `This is how things stood at ${moment(outage.since)}. `}Trying again.
          </p>
        )}
        <h1 tabIndex={-1}>{title}</h1>
        {view}
      </main>
    </>
  );
}
