import type { VNode } from 'preact';
import { purgeCommand, whyStored } from '../../../shared/client/standing.ts';
import type { Model } from '../model.ts';
import { Table } from '../parts.tsx';
import { Code } from '../words.tsx';

/** What the hosts keep of clusters that do not serve from there. */
export function Stored({ model: { stored, silentHosts } }: { model: Model }): VNode | null {
  if (stored.length + silentHosts.length === 0) return null;
  const rows = stored.map((each) => ({
    key: `${each.host}/${each.cluster}`,
    cells: [each.cluster, each.host, whyStored(each), <Code key="purge" text={purgeCommand(each)} />],
  }));
  return (
    <>
      <h2>Still stored</h2>
      {rows.length > 0 && (
        <Table label="Still stored" columns={['Name', 'Host', 'Why', 'To remove it']} rows={rows} />
      )}
      {silentHosts.length > 0 && (
        <p class="quiet">It is unknown what these hosts still store: {silentHosts.join(', ')}.</p>
      )}
    </>
  );
}
