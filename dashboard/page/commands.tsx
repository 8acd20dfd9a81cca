import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Advice } from './advice/command.ts';
import { Code } from './words.tsx';

function CommandLine({ to, command }: Advice): VNode {
  const [copied, setCopied] = useState(false);
  const copy = (): Promise<void> =>
    navigator.clipboard.writeText(command).then(
      () => setCopied(true),
      () => {},
    );
  return (
    <li>
      <span>{to}</span>
      <Code text={command} />
      {navigator.clipboard && (
        <button
          type="button"
          aria-label={`${copied ? 'Copied' : 'Copy'} ${command}`}
          onClick={copy}
          onBlur={() => setCopied(false)}
        >
          {copied ? 'Copied' : 'Copy'}
        </button>
      )}
    </li>
  );
}

export function Commands({ advice }: { advice: Advice[] }): VNode | null {
  if (advice.length === 0) return null;
  return (
    <ul class="commands" aria-label="Commands for the next step">
      {advice.map((each) => (
        <CommandLine key={each.command} {...each} />
      ))}
    </ul>
  );
}
