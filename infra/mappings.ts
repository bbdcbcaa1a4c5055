import { Stack } from 'aws-cdk-lib';
import { Grant } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { CfnParameter } from 'aws-cdk-lib/aws-ssm';
import { Construct } from 'constructs';
import { SetupError, throwAny } from '../lib/event/errors.js';
import { conflictsAmong } from '../lib/mapping/conflicts.js';
import { loadMappingFiles } from '../lib/mapping/load.js';
import type { Mapping } from '../lib/mapping/settings.js';
import {
  PARAMETER_TIER,
  parameterName,
  parameterPath,
  parameterValue,
  STACK_OWNED_DESCRIPTION,
} from '../lib/mapping/ssm/parameter.js';
import { gatherMappings, validateMapping } from '../lib/mapping/validate.js';
import type { TailraceProps } from './props.js';

/** The path in Parameter Store that handlers read, with the parameters that the stack owns. */
export class Mappings extends Construct {
  readonly path: string;

  constructor(scope: Construct, id: string, props: TailraceProps) {
    super(scope, id);
    this.path = parameterPath(props.mappingsPath ?? '/tailrace/mappings');
    this.#checkPathIsOwn();
    const { mappings: given = [] } = props;
    const mappings =
      typeof given === 'string'
        ? loadMappingFiles(given)
        : gatherMappings(given, (input, index) => [validateMapping(input, `mappings[${index}]`)]);
    throwAny(conflictsAmong(mappings));
    for (const mapping of mappings) {
      checkServed(mapping, props);
      new CfnParameter(this, `${mapping.name}Parameter`, {
        type: 'String',
        name: parameterName(this.path, mapping),
        description: STACK_OWNED_DESCRIPTION,
        tier: PARAMETER_TIER,
        value: parameterValue(mapping),
      });
    }
  }

  /** Each handler runs every mapping under its path, so two constructs on one path would write each other's. */
  #checkPathIsOwn(): void {
    let stack = Stack.of(this);
    while (stack.nestedStackParent) stack = stack.nestedStackParent;
    const rival = stack.node
      .findAll()
      .find((each) => each !== this && each instanceof Mappings && each.path === this.path);
    if (!rival) return;
    throw new SetupError(
      `${rival.node.scope?.node.path} and ${this.node.scope?.node.path} both read their mappings from ${this.path}`,
      'give each its own mappingsPath',
    );
  }

  connect(reader: LambdaFunction): void {
    reader.addEnvironment('TAILRACE_MAPPINGS_PATH', this.path);
    reader.node.addDependency(this);
    const arn = Stack.of(this).formatArn({ service: 'ssm', resource: `parameter${this.path}` });
    Grant.addToPrincipal({
      grantee: reader,
      actions: ['ssm:GetParametersByPath'],
      resourceArns: [arn, `${arn}/*`],
    });
  }
}

function checkServed({ name, sql, parquet, hashKeySecret }: Mapping, props: TailraceProps): void {
  const lacking =
    (sql && !props.cluster && 'cluster') ||
    (parquet && !props.lakeBucket && 'lakeBucket') ||
    (hashKeySecret && !props.hashKeySecrets?.length && 'hashKeySecrets');
  if (lacking) throw new SetupError(`mapping "${name}" cannot run without ${lacking}`, 'give that prop');
}
