package broker

import "github.com/twmb/franz-go/pkg/kmsg"

func (b *Broker) accessRoutes() []route {
	return []route{
		handle(kmsg.DescribeACLs, versions{1, 3}, b.describeACLs, clusterDescribe),
		handle(kmsg.CreateACLs, versions{1, 3}, b.createACLs, clusterAlter),
		handle(kmsg.DeleteACLs, versions{1, 3}, b.deleteACLs, clusterAlter),
		handle(kmsg.DescribeUserSCRAMCredentials, versions{0, 0}, b.describeUserCredentials, clusterDescribe),
		handle(kmsg.AlterUserSCRAMCredentials, versions{0, 0}, b.alterUserCredentials, clusterAlter),
	}
}
