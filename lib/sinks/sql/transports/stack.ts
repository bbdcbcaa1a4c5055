import { SetupError } from '../../../event/errors.js';
import type { Cluster } from './data-api.js';

/** What a deployed stack tells the CLI about itself. */
export interface StackSettings extends Partial<Cluster> {
  readonly mappingsPath: string;
  readonly quarantineBucket: string;
  readonly failureBucket?: string;
  readonly lakeBucket?: string;
  readonly glueDatabase?: string;
  readonly backfillStateMachineArn?: string;
  readonly tables?: readonly string[];
  /** The name of each sink's function. */
  readonly handlers?: Readonly<Record<string, string>>;
}

export async function readStack(name: string): Promise<StackSettings> {
  const { CloudFormationClient, DescribeStacksCommand } = await import('@aws-sdk/client-cloudformation');
  const { Stacks = [] } = await new CloudFormationClient().send(
    new DescribeStacksCommand({ StackName: name }),
  );
  const [output, other] =
    Stacks[0]?.Outputs?.filter((each) => each.OutputKey?.startsWith('TailraceSettings')) ?? [];
  if (!output?.OutputValue || other) {
    throw new SetupError(
      `the stack "${name}" holds ${other ? 'several Tailrace constructs' : 'no Tailrace construct'}`,
      'give each location by its own option',
    );
  }
  return JSON.parse(output.OutputValue);
}
