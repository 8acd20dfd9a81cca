import type { VNode } from 'preact';
import type { Model } from './model.ts';
import { links, partsOf } from './routes.ts';
import { moment } from './time.ts';
import { Cluster } from './views/cluster.tsx';
import { Clusters } from './views/clusters.tsx';
import { Fleets } from './views/fleets.tsx';
import { History } from './views/history.tsx';
import { Roll } from './views/roll.tsx';

interface Props {
  model: Model;
  hash: string;
  onToken: (token: string) => void;
}

const sections = { Clusters: links.clusters, History: links.history, 'Fleet rolls': links.fleets };

function TokenForm({ onToken }: Pick<Props, 'onToken'>): VNode {
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    onToken(String(new FormData(event.target as HTMLFormElement).get('token')).trim());
  }
  return (
    <form onSubmit={submit}>
      <p>
        The token is missing or wrong. Open the address that <code>baton dashboard</code> printed, or give the
        token here.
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
  if (model.needsToken) return { title: 'A token is needed', view: <TokenForm onToken={onToken} /> };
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
  const stale = props.model.needsToken ? undefined : props.model.stale;
  document.title = `${stale ? '(no feed) ' : ''}${title} · Baton`;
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
      </header>
      <main>
        {stale && (
          <p role="alert" class="problem lost">
            The feed is lost: {stale.why}. This is how things stood at {moment(stale.since)}. Trying again.
          </p>
        )}
        <h1 tabIndex={-1}>{title}</h1>
        {view}
      </main>
    </>
  );
}
